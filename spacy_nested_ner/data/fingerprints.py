"""Hashes that tell whether two texts are the same, and from which no text can be read."""

import hashlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spacy.tokens import Doc

# In Doc.user_data: the fingerprint of the whole text that a training Doc is a piece of. None says
# that a model labelled it, and not a person.
FINGERPRINT_KEY = "nested_ner_fingerprint"


def text_fingerprint(text: str) -> int:
    """63 bits. Whitespace does not count, as tools and tokenizers change it."""
    letters = "".join(text.replace("\ufeff", "").split()).encode("utf-8", "surrogatepass")
    return int.from_bytes(hashlib.sha256(letters).digest()[:8]) >> 1


def doc_fingerprint(doc: "Doc") -> int | None:
    if FINGERPRINT_KEY in doc.user_data:
        return doc.user_data[FINGERPRINT_KEY]
    return text_fingerprint(doc.text)
