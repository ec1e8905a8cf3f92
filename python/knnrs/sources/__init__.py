"""Where pictures lie: folders, archives, Parquet files, lists of paths, and images in memory."""
