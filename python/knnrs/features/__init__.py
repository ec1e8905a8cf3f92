"""What is computed of one picture: a file for each extractor and its stored form, and their pipeline."""
