"""What the other images of a folder say about its objects, learnt in seconds."""
