"""Reading checkpoints without running anything in them."""
