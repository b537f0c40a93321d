"""Annotated corpora: reading, accounting, splitting and checking."""
