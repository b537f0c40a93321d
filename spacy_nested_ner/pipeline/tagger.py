from .loading import Tagger, tag_corpus  # noqa: F401
