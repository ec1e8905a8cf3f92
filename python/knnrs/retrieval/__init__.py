"""Searches over a snapshot: one file for each `by`, the index that they share, and clusters."""
