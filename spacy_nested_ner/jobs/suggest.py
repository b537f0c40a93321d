"""The unlabelled texts that are most worth annotating next.

A text is worth the errors that the model expects in it, for each word that must be read. A doubt
counts for more the commoner its word is in the pool, and for less once a chosen text has that word.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from spacy.language import Language

from ..data.document import Document, InputError, batch_documents
from ..data.fingerprints import text_fingerprint
from ..errors import NestedNERError, check_at_least
from ..model.arrays import Floats, Ints
from ..model.words import DocWords
from ..pipeline.component import NestedNER
from .apply import annotate, check_length

_COMMON = 400  # occurrences, past which a word counts for no more
_REPEAT = 0.8  # what a doubt is still worth, for each chosen text that has its word
_OPENING_COST = 5  # words, so that a text is not chosen merely for being short


class Candidate(NamedTuple):
    document: Document
    n_words: int
    words: Ints  # distinct
    counts: Ints
    doubts: Floats  # the largest at each of them


class Suggestions(NamedTuple):
    documents: list[Document]  # with the model's mentions, best first
    n_pool: int
    n_annotated: int  # left out, as the model was trained on them or they were excluded
    n_repeated: int


def suggest(
    nlp: Language, pool: Iterable[Document], n: int, done: Sequence[Document] = ()
) -> Suggestions:
    """The annotated ones of `done` are left out."""
    check_at_least(1, n=n)
    pipe = _find_component(nlp)
    known = pipe.model.trained_on | {text_fingerprint(each.text) for each in done if each.annotated}
    seen: set[int] = set()
    counts: Counter[str] = Counter()

    def fresh() -> Iterator[Document]:
        for document in (each for each in pool if each.text.strip()):
            check_length(document, nlp)
            key = text_fingerprint(document.text)
            kind = "annotated" if key in known else "repeated" if key in seen else "new"
            counts[kind] += 1
            if kind == "new":
                seen.add(key)
                yield Document(document.id, document.text, place=document.place)

    candidates = list(read_candidates(nlp, fresh()))
    if not candidates:
        raise NestedNERError(
            f"The pool has no text to suggest: {counts['annotated']:,} of its {counts.total():,} "
            "are annotated already. Name unlabelled texts."
        )
    chosen = []
    for result in annotate(nlp, [each.document for each in islice(rank(candidates), n)], pipe.key):
        if isinstance(result, InputError):
            raise result
        chosen.append(result)
    return Suggestions(chosen, counts.total(), counts["annotated"], counts["repeated"])


def read_candidates(nlp: Language, pool: Iterable[Document]) -> Iterator[Candidate]:
    pipe = _find_component(nlp)
    later = nlp.pipe_names[nlp.pipe_names.index(pipe.name) :]
    for batch in batch_documents(pool):
        with nlp.memory_zone():
            docs = list(nlp.pipe((each.text for each in batch), disable=later))
            found, doubts = DocWords(docs), pipe.model.predict(docs).doubts()
        edges = found.word_edges.tolist()
        for document, first, stop in zip(batch, edges, edges[1:], strict=False):
            words, kinds, counts = np.unique(
                found.keys[first:stop], return_inverse=True, return_counts=True
            )
            largest = np.zeros(len(words))
            np.maximum.at(largest, kinds, doubts[first:stop])
            yield Candidate(document, stop - first, words, counts, largest)


def rank(candidates: Sequence[Candidate]) -> Iterator[Candidate]:
    """Greedily, best first. A text's worth can only fall, so few are weighed again at a step."""
    _, numbers = np.unique(np.concatenate([c.words for c in candidates]), return_inverse=True)
    totals = np.bincount(numbers, np.concatenate([each.counts for each in candidates]))
    weights = np.sqrt(np.minimum(totals, _COMMON))
    own = np.split(numbers, np.cumsum([len(each.words) for each in candidates]))

    def entry(index: int) -> tuple[float, int]:
        each = candidates[index]
        return -float(each.doubts @ weights[own[index]]) / (each.n_words + _OPENING_COST), index

    heap = sorted(map(entry, range(len(candidates))))
    while heap:
        best = entry(heapq.heappop(heap)[1])
        if heap and best > heap[0]:
            heapq.heappush(heap, best)
        else:
            weights[own[best[1]]] *= _REPEAT
            yield candidates[best[1]]


def _find_component(nlp: Language) -> NestedNER:
    for _, pipe in nlp.pipeline:
        if isinstance(pipe, NestedNER):
            return pipe
    raise NestedNERError(
        f"Suggesting needs the doubts of a nested_ner component, and the pipeline has only "
        f"{nlp.pipe_names}. Name one that this project trained."
    )
