"""Annotated corpora: reading, accounting, splitting and checking.

Importing this package does not import spaCy. `converting.read_docs` is the way in.
"""
