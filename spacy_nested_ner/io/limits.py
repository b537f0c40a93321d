"""Bounds on annotated input, far above real corpora. docs/formats.md lists them."""

FILE_BYTES = 512 * 2**20  # one file, once it is unpacked
ARCHIVE_BYTES = 2 * 2**30  # all files of one archive, once they are unpacked
ARCHIVE_FILES = 500_000
TEXT_CHARACTERS = 10_000_000  # one document
NESTING = 200  # levels of JSON or XML, and mentions around one character
