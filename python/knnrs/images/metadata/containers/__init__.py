"""A walk for each picture format, which accounts for every byte of a file."""
