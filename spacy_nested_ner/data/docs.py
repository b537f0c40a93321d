"""The one way from a Document to a spaCy Doc whose tokens fit every mention, and back."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, compress, pairwise, starmap
from operator import add
from typing import Any

from spacy.attrs import IDX, ORTH, SPACY
from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup

from .document import (
    ENTS_KEY,
    ID_KEY,
    INCORRECT_KEY,
    NOWHERE,
    SPANS_KEY,
    UNANNOTATED_KEY,
    Document,
    Mention,
    Place,
)
from .fragments import DiscontinuousSpan, group_scores, read_fragments, write_fragments
from .nesting import Extent

# The fields of a Document that Doc.user_data keeps, where they are set.
_FINDINGS_KEY, _FINDINGS = "nested_ner", ("group", "lost", "is_negative")


def to_doc(
    document: Document, nlp: Language, on_split: Callable[[Mention], None] | None = None
) -> Doc:
    """A Doc with the mentions in spans["sc"] and the id in user_data["id"].

    `on_split` is told of each mention that starts or ends inside a token, which is then split.
    """
    if document.doc is None:
        doc = _build(document, nlp, on_split)
    else:  # it may have been read with an empty vocabulary, whose words have no attributes
        doc = Doc(nlp.vocab).from_dict(document.doc.to_dict())
    doc.user_data.setdefault(ID_KEY, document.id)
    write_group(doc, SPANS_KEY, document.mentions if document.annotated else [])
    if not document.annotated:
        del doc.spans[SPANS_KEY]
    for key, hints in (UNANNOTATED_KEY, document.unannotated), (INCORRECT_KEY, document.incorrect):
        if hints:
            write_group(doc, key, hints)
    doc.user_data.pop(_FINDINGS_KEY, None)
    if findings := {name: value for name in _FINDINGS if (value := getattr(document, name))}:
        doc.user_data[_FINDINGS_KEY] = findings
    return doc


def from_doc(
    doc: Doc,
    spans_key: str = SPANS_KEY,
    unannotated_key: str | None = UNANNOTATED_KEY,
    incorrect_key: str | None = INCORRECT_KEY,
    *,
    place: Place = NOWHERE,
) -> Document:
    """The mentions keep their order, discontinuous ones last. A Doc without the group is not
    annotated.
    """
    text, tokens = join_words(_words(doc), doc.to_array(SPACY).tolist())
    given_id, findings = doc.user_data.get(ID_KEY), doc.user_data.get(_FINDINGS_KEY, {})
    return Document(
        "" if given_id is None else str(given_id),
        text,
        mentions_under(spans_key, doc, text, place),
        place,
        tokens=tokens,
        annotated=spans_under(spans_key, doc) is not None,
        unannotated=mentions_under(unannotated_key, doc, text, place),
        incorrect=mentions_under(incorrect_key, doc, text, place),
        doc=doc,
        **{name: findings[name] for name in _FINDINGS if name in findings},
    )


def spans_under(key: str | None, doc: Doc) -> Any:
    """The span group, or doc.ents for "ents". None if nothing has set it."""
    if key in doc.spans:
        return doc.spans[key]
    return doc.ents if key == ENTS_KEY and doc.has_annotation("ENT_IOB") else None


def mentions_under(key: str | None, doc: Doc, text: str, place: Place = NOWHERE) -> list[Mention]:
    """`text` is the Doc's, which spaCy would put together again at each use."""
    spans = spans_under(key, doc)
    if key is None or spans is None:
        return []
    mentions = []
    for span, score in zip(spans, group_scores(spans), strict=True):
        start, end = span.start_char, span.end_char
        mentions.append(Mention(((start, end),), span.label_, score, text[start:end], place))
    for spans, score in read_fragments(doc, key):
        fragments = tuple((span.start_char, span.end_char) for span in spans)
        mentions.append(Mention(fragments, spans[0].label_, score, place=place))
        mentions[-1].text = mentions[-1].surface_text(text)
    return mentions


def write_group(doc: Doc, key: str, mentions: Sequence[Mention]) -> None:
    """Each fragment takes the tokens that it touches."""
    starts = doc.to_array(IDX).tolist() if mentions else []

    def in_tokens(start: int, end: int) -> Extent:
        return bisect_left(starts, start + 1) - 1, bisect_left(starts, end)

    whole = [mention for mention in mentions if mention.is_continuous]
    spans = [Span(doc, *in_tokens(*mention.extent), mention.label) for mention in whole]
    scores = [mention.score for mention in whole]
    attrs = {"scores": scores} if scores and None not in scores else {}
    doc.spans[key] = SpanGroup(doc, name=key, spans=spans, attrs=attrs)
    broken = [
        DiscontinuousSpan(
            tuple(starmap(in_tokens, mention.fragments)), mention.label, mention.score
        )
        for mention in mentions
        if not mention.is_continuous
    ]
    write_fragments(doc, key, broken)


def join_words(words: list[str], spaces: list[int]) -> tuple[str, list[Extent]]:
    """A Doc's text, and the ranges of those words that are not whitespace."""
    pieces = [word + " " if space else word for word, space in zip(words, spaces, strict=True)]
    starts = list(accumulate(map(len, pieces), initial=0))
    ranges = zip(starts, map(add, starts, map(len, words)), strict=False)
    return "".join(pieces), list(compress(ranges, map(str.strip, words)))


def _words(doc: Doc) -> list[str]:
    """Much quicker than making each Token."""
    return list(map(doc.vocab.strings.__getitem__, doc.to_array(ORTH).tolist()))


def _build(document: Document, nlp: Language, on_split: Callable[[Mention], None] | None) -> Doc:
    text = document.text
    tokens = document.tokens
    if tokens is None:
        tokens = token_ranges(document, nlp)
    token_edges = {edge for token in tokens for edge in token}
    cuts = set(document.sentence_starts or ())
    for mention in (*document.mentions, *document.unannotated, *document.incorrect):
        for fragment in mention.fragments:
            cuts.update(fragment)
            if on_split and not token_edges.issuperset(fragment):
                on_split(mention)
    pieces = list(_cover(text, tokens, sorted(cuts - token_edges)))
    starts = [start for start, _, _ in pieces]
    sent_starts: list[bool | int | None] | None = None
    if document.sentence_starts is not None:
        firsts = {0, *(bisect_left(starts, start) for start in document.sentence_starts)}
        sent_starts = [index in firsts for index in range(len(pieces))]
    tags = None
    if document.tags is not None:
        tags = ["_SP" if token is None else document.tags[token] for _, _, token in pieces]
    return Doc(
        nlp.vocab,
        words=[text[start:end] for start, end, _ in pieces],
        spaces=[
            end < after
            for (_, end, _), after in zip(pieces, [*starts[1:], len(text)], strict=False)
        ],
        tags=tags,
        sent_starts=sent_starts,
    )


def token_ranges(document: Document, nlp: Language) -> list[Extent]:
    """The stock tokens. They are looked up, because some tokenizers change whitespace."""
    doc = nlp.tokenizer(document.text)
    tokens, position = [], 0
    for word in map(str.strip, _words(doc)):
        start = document.text.find(word, position)
        if start < 0:
            raise document.place.error(
                f"the tokenizer of --lang {nlp.lang} changes the text at {word!r}. Use --lang xx."
            )
        position = start + len(word)
        if word:
            tokens.append((start, position))
    return tokens


def _cover(
    text: str, tokens: Sequence[Extent], cuts: list[int]
) -> Iterator[tuple[int, int, int | None]]:
    """(start, end, index of the source token) for pieces that leave out only single spaces."""

    def pieces() -> Iterator[tuple[int, int, int | None]]:
        position = 0
        for index, (start, end) in enumerate(tokens):
            yield position, start, None
            yield start, end, index
            position = end
        yield position, len(text), None

    after_word = False
    for first, last, token in pieces():
        inner = cuts[bisect_left(cuts, first + 1) : bisect_left(cuts, last)] if cuts else []
        for start, end in pairwise([first, *inner, last]):
            if start < end and after_word and text[start] == " ":
                start, after_word = start + 1, False
            # A piece that is cut before a mention may end in the space between them.
            stop = start + len(text[start:end].rstrip()) if token is not None else start
            if start < stop:
                yield start, stop, token
                start, after_word = stop + (stop < end and text[stop] == " "), stop == end
            if start < end:
                yield start, end, None
                after_word = False
