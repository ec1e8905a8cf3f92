"""Files that hold pictures: tar, zip and Parquet. Each is read from front to back, member by member.

A member's path is that of its archive followed by its name, as in `shards/0.tar/cat/1.jpg`.
"""
