"""Section III-A of the paper: from images and annotations to trusted labels."""
