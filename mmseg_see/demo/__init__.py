"""The generated data set that the demo and the tests train on."""
