"""A term list in the pipeline's own words."""

from collections import defaultdict
from pathlib import Path

from spacy.language import Language

from ..io.terms import read_terms
from ..model.features import Terms, Words

_MOST_WORDS = 64


def load_terms(path: Path, nlp: Language) -> Terms:
    terms = defaultdict(set)
    for place, text, label in read_terms(path):
        keys = tuple(Words([nlp.make_doc(text)]).keys.tolist())
        if len(keys) > _MOST_WORDS:
            raise place.error(
                f"this term has {len(keys):,} words, and the limit is {_MOST_WORDS}. Delete it."
            )
        terms[keys].add(label.casefold())
    return terms
