"""What the commands do with a pipeline and many texts."""
