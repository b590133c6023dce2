"""Output folders, and the formats that objects are written in."""
