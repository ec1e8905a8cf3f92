"""The related pairs and the duplicates of a collection."""
