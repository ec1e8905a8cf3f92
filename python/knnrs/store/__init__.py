"""What is known of a folder of pictures, kept on disk and in step with the folder."""
