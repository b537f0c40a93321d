"""Torch modules. They know arrays and sizes, and nothing of spaCy or thinc."""
