"""Two pictures: how they line up, how they differ, and the verdict."""
