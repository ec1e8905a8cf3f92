"""Folders of pictures: their stores, and the searches over them."""
