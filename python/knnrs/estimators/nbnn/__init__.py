"""The NBNN classifiers."""
