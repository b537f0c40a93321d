"""Annotated corpora: reading, accounting, splitting and checking.

Importing this package does not import spaCy. `reading.read_documents` is the way in.
"""
