"""Corpus statistics as a lexicon of n-grams and word vectors. Needs numpy alone."""

from .build import build_lexicon
from .lexicon import Lexicon

__all__ = ["Lexicon", "build_lexicon"]
