from collections.abc import Callable, Iterable
from itertools import islice

import numpy as np

from .chunks import Scan, Sentence, encode_chunks, spooled
from .counting import Vocabulary, count_vocabulary
from .lexicon import Lexicon
from .ngrams import Settings, check_settings, extract_by_frequency, extract_by_pmi
from .trie import NO_ID
from .vectors import MIN_WORD_COUNT, build_vectors


def build_lexicon(
    sentences: Callable[[], Iterable[Sentence]],
    *,
    kind: str = "word-pmi",
    threshold: float | None = None,
    min_count: int = 2,
    vector_width: int = 96,
) -> Lexicon:
    """Build a lexicon from a stream of tokenised text.

    sentences: returns an iterable of (words, tags or None), without whitespace tokens.
    kind: "word-pmi", "word-frequency", "tag-pmi" or "tag-frequency".
    threshold: the least PMI that joins two neighbours, or the least count of a frequent n-gram.
    min_count: how often a word n-gram must be extracted to be kept.
    vector_width: the number of columns in the word vectors.
    """
    settings = check_settings(kind, threshold, min_count, vector_width)
    with spooled(encode_chunks(sentences())) as scan:
        return build_from_scan(scan, count_vocabulary(scan), settings)


def build_from_scan(scan: Scan, vocabulary: Vocabulary, settings: Settings) -> Lexicon:
    extract = extract_by_pmi if settings.kind.endswith("-pmi") else extract_by_frequency
    ngrams, counts = extract(scan, vocabulary, settings)
    order = np.lexsort((*ngrams.T[::-1], -counts))
    longest = (ngrams != NO_ID).sum(axis=1).max(initial=1)
    ngrams, counts = ngrams[order, :longest], counts[order]
    n_words = vocabulary.words.n_seen(min(settings.min_count, MIN_WORD_COUNT))
    return Lexicon(
        kind=settings.kind,
        words=list(islice(vocabulary.words.index, n_words)),
        ngrams=ngrams,
        counts=counts,
        vectors=build_vectors(scan, vocabulary, n_words, settings.vector_width),
    )
