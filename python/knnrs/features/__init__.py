"""What is computed of one picture: each file has an extractor and the form in which it is stored."""
