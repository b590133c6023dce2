"""The generated data sets that the demo and the tests train on."""
