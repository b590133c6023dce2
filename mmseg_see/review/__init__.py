"""Shows people what the labels look like and where to correct them."""
