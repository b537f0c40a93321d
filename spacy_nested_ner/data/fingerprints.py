from .text import FINGERPRINT_KEY, doc_fingerprint, text_fingerprint  # noqa: F401
