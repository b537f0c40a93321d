"""Heads, which score spans from the words' vectors."""
