"""Fits the scores to the dev set, so that a score is the probability of being right."""

from collections.abc import Sequence

from spacy.language import Language
from spacy.training import Example

from ..pipeline.calibration import Calibration
from ..pipeline.component import NestedNER
from ..pipeline.scorer import compare_docs

# Below the usual threshold, so that the fit also holds for a user who lowers it.
_LOWEST_SCORE = 0.2


def calibrate(nlp: Language, pipe: NestedNER, examples: Sequence[Example]) -> None:
    examples = [example for example in examples if pipe.key in example.reference.spans]
    settings = dict(pipe.cfg)
    pipe.cfg.update(calibration=list(Calibration()), rules_spans_key=None)
    if settings["threshold"] is not None:
        pipe.cfg["threshold"] = min(settings["threshold"], _LOWEST_SCORE)
    docs = nlp.pipe(example.predicted.copy() for example in examples)
    pairs = []
    for example, doc in zip(examples, docs, strict=True):
        pairs += compare_docs(example.reference, doc, settings).calibration_pairs()
    fitted = Calibration.fit([score for score, _ in pairs], [right for _, right in pairs])
    if settings["threshold"] is not None and fitted.undo(settings["threshold"]) < _LOWEST_SCORE / 2:
        fitted = Calibration()  # far outside what was seen, as for a barely trained model
    pipe.cfg.update(settings, calibration=list(fitted))
