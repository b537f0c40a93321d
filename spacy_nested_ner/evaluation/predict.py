"""Run any pipeline that writes spans on the raw text of gold Docs."""

from collections.abc import Iterable, Sequence

from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup

from ..data.document import SPANS_KEY
from ..errors import NestedNERError
from .comparison import Comparison, Mention


def compare(
    nlp: Language, named_docs: Iterable[tuple[str, Doc]], spans_key: str
) -> list[Comparison]:
    """Predict on each Doc's text alone, so that no gold token, tag or span reaches the model."""
    comparisons = []
    keys_written: set[str] = set()
    wrote_ents = False
    texts = ((gold.text, (name, gold)) for name, gold in named_docs)
    for doc, (name, gold) in nlp.pipe(texts, as_tuples=True):
        text = gold.text
        if doc.text != text:
            raise NestedNERError(
                f"The pipeline changed the text of {name}, so its character offsets cannot be "
                "compared with the gold. Use a tokenizer that keeps the text as it is."
            )
        keys_written.update(doc.spans)
        wrote_ents = wrote_ents or bool(doc.ents)
        words = [token for token in gold if not token.is_space]
        comparisons.append(
            Comparison(
                name=name,
                text=text,
                token_starts=[token.idx for token in words],
                token_ends=[token.idx + len(token) for token in words],
                gold=frozenset(map(_mention, gold.spans[SPANS_KEY])),
                predicted=_scored_mentions(doc.spans[spans_key]) if spans_key in doc.spans else {},
            )
        )
    if comparisons and spans_key not in keys_written:
        raise NestedNERError(_no_such_key(spans_key, sorted(keys_written), wrote_ents))
    return comparisons


def _mention(span: Span) -> Mention:
    return Mention(span.start_char, span.end_char, span.label_)


def _scored_mentions(group: SpanGroup) -> dict[Mention, float | None]:
    mentions = [_mention(span) for span in group]
    scores = [float(score) for score in group.attrs.get("scores", ())]
    # A later component may have added to the group, and then no score can be told to its span.
    if len(scores) != len(mentions) or not all(0 <= score <= 1 for score in scores):
        return dict.fromkeys(mentions)
    # Sorted so that a repeated mention keeps its best score.
    return dict(sorted(zip(mentions, scores, strict=True)))


def _no_such_key(spans_key: str, keys_written: Sequence[str], wrote_ents: bool) -> str:
    message = f"The pipeline wrote no doc.spans[{spans_key!r}]. "
    if keys_written:
        found = ", ".join(map(repr, keys_written))
        return message + f"It wrote {found}: choose one with --spans-key."
    if wrote_ents:
        message += "It wrote only doc.ents, which `python -m spacy evaluate` scores. "
    return message + "This command needs a component that writes spans, such as nested_ner."
