"""Encoders, which give each word a vector in its context."""
