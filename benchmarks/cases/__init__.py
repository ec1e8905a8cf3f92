"""One module for each topic; every function marked with `@case` can be run by name."""
