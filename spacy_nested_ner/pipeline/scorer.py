"""The component's scores for spaCy, from the same comparison as `nested-ner evaluate`."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from spacy.tokens import Doc
from spacy.training import Example

from ..data.document import INCORRECT_KEY, SPANS_KEY, UNANNOTATED_KEY, Document
from ..data.spans import mentions_under
from ..evaluation.comparison import Comparison
from ..evaluation.metrics import score_by_label, score_overall


def make_scorer_v1() -> Callable[..., dict[str, Any]]:
    return score_mentions


def score_mentions(examples: Iterable[Example], **settings: Any) -> dict[str, Any]:
    """Unlike spaCy's span scorer, this counts predictions that miss the gold tokens' edges."""
    examples, key = list(examples), settings.get("spans_key", SPANS_KEY)
    annotated = [example for example in examples if key in example.reference.spans]
    comparisons = [compare_docs(each.reference, each.predicted, settings) for each in annotated]
    overall, labels = score_overall(comparisons), score_by_label(comparisons)
    per_type = {label: {name: row[name] for name in "prf"} for label, row in labels.items()}
    scores = {name: overall[name] for name in "prf"} | {"per_type": per_type}
    # The default score weights and `spacy evaluate` know only "sc", so it stands in when free.
    sc_is_taken = any(SPANS_KEY in example.predicted.spans for example in examples)
    return {
        f"spans_{prefix}_{name}": value if annotated else None
        for prefix in ([key] if sc_is_taken else [key, SPANS_KEY])
        for name, value in scores.items()
    }


def compare_docs(gold: Doc, predicted: Doc, settings: Mapping[str, Any]) -> Comparison:
    # Not from_doc, whose list of tokens would double the time that training spends on scoring.
    key, text, predicted_text = settings.get("spans_key", SPANS_KEY), gold.text, predicted.text
    mentions, unannotated, incorrect = (
        mentions_under(name, gold, text) for name in (key, *partial_annotation_keys(settings))
    )
    return Comparison(
        Document("", text, mentions, unannotated=unannotated, incorrect=incorrect),
        Document("", predicted_text, mentions_under(key, predicted, predicted_text)),
    )


def partial_annotation_keys(settings: Mapping[str, Any]) -> tuple[str, str]:
    """The groups of partial annotation, by a component's settings."""
    unannotated = settings.get("unannotated_spans_key", UNANNOTATED_KEY)
    return unannotated, settings.get("incorrect_spans_key", INCORRECT_KEY)
