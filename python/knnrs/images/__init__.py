"""Decoding, features and alignment of single pictures."""
