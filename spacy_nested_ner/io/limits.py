"""Bounds on input, far above real corpora. docs/formats.md lists them."""

FILE_BYTES = 512 * 2**20  # one file that is read whole, once it is unpacked
ARCHIVE_BYTES = 2 * 2**30  # all files of one archive of annotations, or one .spacy file
ARCHIVE_FILES = 500_000
TEXT_CHARACTERS = 10_000_000  # one document, and one line or row of a file that is streamed
TEXT_BYTES = 4 * TEXT_CHARACTERS  # more bytes are more characters than that, in any encoding
# One row group of Parquet, whose pages are unpacked whole: so much, and more for each row.
ROW_GROUP_BYTES, ROW_BYTES = 256 * 2**20, 100_000
NESTING = 200  # levels of JSON or XML, and mentions around one character
