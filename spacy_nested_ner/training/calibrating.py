"""What the dev set decides once training is over: the scores' calibration, and int8."""

from collections.abc import Sequence
from typing import Any

from spacy.language import Language
from spacy.training import Example

from ..model.encoders.bilstm import BiLSTMLayer
from ..model.features import Words
from ..pipeline.component import Calibration, NestedNER
from ..pipeline.scorer import compare_docs

# Below the usual threshold, so that the fit also holds for a user who lowers it.
_LOWEST_SCORE = 0.2
_MOST_F1_LOST = 0.001


def calibrate(nlp: Language, pipe: NestedNER, examples: Sequence[Example]) -> None:
    """Make a score the probability of being right."""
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


def choose_precision(nlp: Language, pipe: NestedNER, examples: Sequence[Example]) -> dict[str, Any]:
    """Turn int8 on wherever it costs no F1. Return the pipeline's scores as it is left."""
    scores, encoder = nlp.evaluate(examples), pipe.model.tok2vec
    words, key = Words(pipe.segment([each.predicted for each in examples])), f"spans_{pipe.key}_f"
    for with_head in True, False:  # the encoder alone has most of the gain
        if not (isinstance(encoder, BiLSTMLayer) and encoder.use_int8(words, with_head=with_head)):
            break
        in_int8 = nlp.evaluate(examples)
        if (in_int8[key] or 0) >= (scores[key] or 0) - _MOST_F1_LOST:
            return in_int8
        encoder.use_float32()
    return scores
