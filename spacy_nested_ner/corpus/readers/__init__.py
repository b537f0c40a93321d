"""One reader for each format. None but `docbin` imports spaCy."""
