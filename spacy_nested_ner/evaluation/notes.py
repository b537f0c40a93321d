"""What a reader must know before trusting a report's figures."""

from collections.abc import Iterator
from typing import Any


def write_notes(report: dict[str, Any]) -> Iterator[str]:
    overall, documents = report["overall"], report["documents"]
    if left_out := documents["unannotated"]:
        yield (
            f"Left out as unannotated: {left_out:,} of {left_out + documents['scored']:,} "
            "documents, which lack the gold span group. An empty group means 'no entities'."
        )
    if not overall["support"]:
        yield "The data has no gold mentions, so these scores say nothing about the model."
    elif not overall["correct"]:
        yield (
            "The model has learned nothing that works on this data: it found none of the "
            f"{overall['support']:,} gold mentions. {_what_to_try(report)}"
        )
    scored = report["calibration"]["scored"]
    if 0 < scored < overall["predicted"]:
        yield (
            f"Calibration covers only {scored:,} of {overall['predicted']:,} predicted mentions. "
            'The others are in groups whose attrs["scores"] is not one probability for each span.'
        )


def _what_to_try(report: dict[str, Any]) -> str:
    gold = [label for label, scores in report["by_label"].items() if scores["support"]]
    predicted = [label for label, scores in report["by_label"].items() if scores["predicted"]]
    if not predicted:
        return (
            "It predicted no spans at all. Check that the training data has its gold under "
            f"doc.spans[{report['spans_key']!r}], train for more steps or on more data, or lower "
            "the component's threshold."
        )
    if set(gold).isdisjoint(predicted):
        return (
            f"It predicts the labels {', '.join(map(repr, predicted))}, but the data has "
            f"{', '.join(map(repr, gold))}. Evaluate on data with the model's labels, or train "
            "on this data."
        )
    return (
        "Train for more steps or on more data, and check that the model's language and "
        "tokenizer suit this text. --html shows what it predicts."
    )
