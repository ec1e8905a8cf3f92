"""Checks a labelled data set, and splits it so that it does not leak."""
