"""From files, folders and archives to Documents, and back. Importing it does not import spaCy.

`texts.read_texts` streams plain texts. Annotations come through `corpus.reading`.
"""
