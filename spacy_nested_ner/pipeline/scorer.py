"""Precision, recall and F1 by character offsets."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from spacy.scorer import PRFScore
from spacy.tokens import Doc
from spacy.training import Example

from .offsets import Offsets

Mention = tuple[int, int, str]


def make_scorer_v1() -> Callable[..., dict[str, Any]]:
    return score_mentions


def score_mentions(
    examples: Iterable[Example],
    *,
    spans_key: str = "sc",
    unannotated_spans_key: str = "unannotated",
    incorrect_spans_key: str = "incorrect",
    **_: Any,
) -> dict[str, Any]:
    """Unlike spaCy's span scorer, this counts predictions that miss the gold tokens' edges."""
    by_label: defaultdict[str, PRFScore] = defaultdict(PRFScore)
    annotated = sc_is_taken = False
    for example in examples:
        sc_is_taken |= "sc" in example.predicted.spans
        if spans_key not in example.reference.spans:
            continue
        annotated = True
        gold, unknown, incorrect = read_mentions(
            example.reference, spans_key, unannotated_spans_key, incorrect_spans_key
        )
        (predicted,) = read_mentions(example.predicted, spans_key)
        for mention in gold | predicted:
            counts = by_label[mention[2]]
            if mention in gold:
                counts.tp += mention in predicted
                counts.fn += mention not in predicted
            else:
                counts.fp += mention in incorrect or not is_unknown(mention, unknown)
    total = sum(by_label.values(), PRFScore())
    per_type = {label: by_label[label].to_dict() for label in sorted(by_label)}
    scores = {**total.to_dict(), "per_type": per_type}
    # The default score weights and `spacy evaluate` know only "sc", so it stands in when free.
    keys = [spans_key] if sc_is_taken else [spans_key, "sc"]
    return {
        f"spans_{key}_{name}": value if annotated else None
        for key in keys
        for name, value in scores.items()
    }


def read_mentions(doc: Doc, *keys: str) -> list[set[Mention]]:
    offsets = Offsets(doc)
    return [{(*offsets.of(span), span.label_) for span in doc.spans.get(key, ())} for key in keys]


def is_unknown(mention: Mention, unannotated: Iterable[Mention]) -> bool:
    return any(
        mention[0] < end and start < mention[1] and label in ("", mention[2])
        for start, end, label in unannotated
    )
