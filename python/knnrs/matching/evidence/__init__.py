"""Decides whether one picture was made from another, by laying them on each other and comparing pixels."""
