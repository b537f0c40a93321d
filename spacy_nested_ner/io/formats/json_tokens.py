"""JSON that counts tokens: GLiNER, DyGIE, SpERT and their kind."""

from itertools import accumulate
from typing import Any

from ...data.document import Document, Mention, Place
from ..json_values import Item, first_of, is_mention, read_mentions
from ..options import Options
from ..report import Report
from ..tokens import TagDecoder, document_from_tokens, make_half_open

_WORDS = ("tokenized_text", "tokens", "words", "sentence", "sentences")
_MENTIONS = ("ner", "entities", "entity_mentions", "spans", "ner_tags")


def name_of(value: Any) -> str | None:
    words = first_of(value, _WORDS, list)
    found = first_of(value, _MENTIONS, list)
    if not words or found is None or isinstance(words[0], dict):
        return None
    if "tokenized_text" in value:
        return "GLiNER"
    if isinstance(words[0], list):
        return "DyGIE"
    return "JSON by token" if "sentences" not in value or "text" not in value else None


def counts_characters(items: list[Item]) -> bool:
    """Whether records that have both a text and its tokens give offsets into the text."""
    ends = [
        (read_mentions(mention, place)[0].end, len(first_of(value, _WORDS, list)))
        for place, value, _ in items
        if name_of(value) == "JSON by token" and isinstance(value.get("text"), str)
        for mention in first_of(value, _MENTIONS, list)
        if is_mention(mention)
    ]
    return sum(end > length for end, length in ends) * 10 > len(ends)


def read(items: list[Item], options: Options, report: Report) -> list[Document]:
    decoder = TagDecoder()
    parsed = [_parse(item, decoder) for item in items]
    decoder.finish()
    inclusive = any("ner" in item.value for item in items)
    ranged = [(words, mentions) for words, _, mentions, _ in parsed]
    make_half_open(ranged, inclusive, options, report)
    documents = []
    for item, (words, starts, mentions, exact) in zip(items, parsed, strict=True):
        spaces = _for_each_token(item, "spaces", len(words), (int, float, str))
        document = document_from_tokens(
            item.id,
            words,
            mentions + exact,
            item.place,
            spaces=spaces and [space not in (0, "", "0", "false") for space in spaces],
            tags=_for_each_token(item, "pos", len(words), (str,)),
            sentence_starts=starts,
        )
        if first_of(item.value, _MENTIONS) is None:
            document.skipped = "not annotated"
        documents.append(document)
    return documents


def _parse(
    item: Item, decoder: TagDecoder
) -> tuple[list[str], list[int] | None, list[Mention], list[Mention]]:
    """Words, sentence starts, mentions with an end to settle, and mentions already half-open."""
    words = first_of(item.value, _WORDS, list)
    values = first_of(item.value, _MENTIONS) or []
    if words is None or not isinstance(values, list):
        raise item.place.error("this record lacks the lists of tokens and mentions of the others.")
    starts = None
    if words and all(isinstance(sentence, list) for sentence in words):
        starts = [0, *accumulate(map(len, words))]
        words = [word for sentence in words for word in sentence]
        if not all(isinstance(group, list) for group in values):
            raise item.place.error("with 'sentences', 'ner' needs a list for each sentence.")
        values = [value for group in values for value in group]
    if not all(isinstance(word, str) for word in words):
        raise item.place.error("each token should be a string.")
    if values and all(isinstance(value, str) for value in values):
        if len(values) != len(words):
            raise item.place.error(f"{len(values)} tags for {len(words)} tokens.")
        return words, starts, [], decoder.decode(values, [item.place] * len(words), 0)
    ranged, exact = [], []
    for value in values:
        if first_of(value, ("index",), list):
            exact.append(_from_indices(value, item.place))
        else:
            ranged += read_mentions(value, item.place)
    return words, starts, ranged, exact


def _from_indices(value: dict[str, Any], place: Place) -> Mention:
    """W2NER lists each token of a mention."""
    if not all(type(index) is int for index in value["index"]):
        raise place.error("'index' should list the numbers of a mention's tokens.")
    runs: list[tuple[int, int]] = []
    for index in sorted(set(value["index"])):
        start = runs.pop()[0] if runs and runs[-1][1] == index else index
        runs.append((start, index + 1))
    mention = read_mentions({**value, "start": runs[0][0], "end": runs[-1][1]}, place)[0]
    mention.fragments = tuple(runs)
    return mention


def _for_each_token(item: Item, key: str, length: int, kinds: tuple[type, ...]) -> Any:
    values = first_of(item.value, (key,), list)
    if not values or not all(isinstance(value, kinds) for value in values):
        return None
    if len(values) != length:
        raise item.place.error(f"{key!r} has {len(values)} entries for {length} tokens.")
    return values
