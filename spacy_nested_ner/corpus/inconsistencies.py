"""Places where the gold treats a string otherwise than it mostly does."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spacy.language import Language
from spacy.matcher import PhraseMatcher
from spacy.tokens import Doc

from ..data.docs import to_doc
from ..data.document import Document, Mention

_DOUBT = 2  # added to each count, so that a few cases are weak evidence
_FEWEST_MARKED, _LEAST_SHARE = 2, 0.5


class Suspicion(NamedTuple):
    document: int  # its place in the corpus
    gold: Mention | None
    suggested: Mention | None
    strength: float  # from 0 to 1
    reason: str


def find_other_labels(documents: Sequence[Document]) -> Iterator[Suspicion]:
    labels = _count_labels(documents)
    for number, document in enumerate(documents):
        own = set(document.mentions)
        for mention in own:
            counts = labels[_string(mention, document)]
            others = (each for each in counts if Mention(mention.fragments, each) not in own)
            other = max(others, key=counts.__getitem__, default=None)
            if other is not None and counts[other] >= counts[mention.label]:
                reason = (
                    f"The string is {other} {_times(counts[other])}, and {mention.label} "
                    f"{_times(counts[mention.label])}."
                )
                strength = counts[other] / (counts.total() + _DOUBT)
                yield Suspicion(
                    number, mention, Mention(mention.fragments, other), strength, reason
                )


def find_unmarked(documents: Sequence[Document], nlp: Language) -> Iterator[Suspicion]:
    """Inside a longer mention and outside any, a string may have different habits."""
    labels, matcher = _count_labels(documents), PhraseMatcher(nlp.vocab, attr="LOWER")
    docs = [to_doc(document, nlp) for document in documents]
    strings = {tuple(t.lower_ for t in span) for doc in docs for span in doc.spans.get("sc", ())}
    matcher.add("gold", [Doc(nlp.vocab, words=list(words)) for words in strings])
    marked: Counter[tuple[str, bool]] = Counter()
    unmarked = defaultdict(list)
    for number, (document, doc) in enumerate(zip(documents, docs, strict=True)):
        if not document.annotated or document.unannotated:
            continue
        extents = {mention.extent for mention in document.mentions if mention.is_continuous}
        around = defaultdict(list)  # the fragments over each character
        for fragment in (each for mention in document.mentions for each in mention.fragments):
            for offset in range(*fragment):
                around[offset].append(fragment)
        for span in matcher(doc, as_spans=True):
            found = Mention.continuous(span.start_char, span.end_char, "")
            is_marked = found.extent in extents
            is_inside = any(
                end >= found.end and ((start, end) != found.extent or not is_marked)
                for start, end in around[found.start]
            )
            key = _string(found, document), is_inside
            if is_marked:
                marked[key] += 1
            else:
                unmarked[key].append((number, found))
    for key, places in unmarked.items():
        count, total = marked[key], marked[key] + len(places)
        if count >= max(_FEWEST_MARKED, _LEAST_SHARE * total):
            reason = f"The string is marked in {count:,} of {total:,} such places."
            for number, found in places:
                found.label = labels[key[0]].most_common(1)[0][0]
                yield Suspicion(number, None, found, count / (total + _DOUBT), reason)


def _count_labels(documents: Sequence[Document]) -> dict[str, Counter[str]]:
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    for document in documents:
        for mention in document.mentions:
            labels[_string(mention, document)][mention.label] += 1
    return labels


def _string(mention: Mention, document: Document) -> str:
    return " ".join(mention.surface_text(document.text).casefold().split())


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"
