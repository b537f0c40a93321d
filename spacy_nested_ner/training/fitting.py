"""One training run, from a recipe to a calibrated model-best."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import spacy
from spacy.training.initialize import init_nlp
from spacy.training.loop import DIR_MODEL_BEST, train
from spacy.util import resolve_dot_names
from thinc.api import Config

from ..errors import NestedNERError
from .calibrating import calibrate
from .growing import start_from
from .recipe import COMPONENT, Recipe, fill_config, plan_steps
from .tokenizer import fit_tokenizer


def fit(recipe: Recipe, output: Path, base: str, gpu_id: int, say: Callable[[str], None]) -> float:
    """Train, and return model-best's F1 on the dev set."""
    if base and output.resolve() in Path(base).resolve().parents:
        raise NestedNERError(
            f"Training would overwrite {base}, the pipeline that it continues from. Copy it out "
            f"of {output} first, and name the copy."
        )
    with tempfile.TemporaryDirectory() as scratch:
        config = _override(fill_config(recipe, say), recipe)
        if base:
            start_from(base, config, Path(scratch), say)
        elif recipe.tokenizer == "fitted":
            fit_tokenizer(config, recipe, say)
        plan_steps(config, recipe)
        output.mkdir(parents=True, exist_ok=True)
        train(init_nlp(config, use_gpu=gpu_id), output, use_gpu=gpu_id, stdout=sys.stdout)
        return _finish(output / DIR_MODEL_BEST, config)


def _override(config: Config, recipe: Recipe) -> Config:
    return Config().from_str(config.to_str(), interpolate=False, overrides=recipe.overrides)


def _finish(model: Path, config: Config) -> float:
    nlp = spacy.load(model)
    pipe = nlp.get_pipe(COMPONENT)
    (dev,) = resolve_dot_names(config.interpolate(), [nlp.config["training"]["dev_corpus"]])
    examples = list(dev(nlp))
    calibrate(nlp, pipe, examples)  # type: ignore[arg-type]
    scores = nlp.evaluate(examples)
    performance = nlp.meta["performance"]
    performance.update({name: scores[name] for name in performance if name in scores})
    nlp.to_disk(model)
    return scores[f"spans_{pipe.key}_f"] or 0.0  # type: ignore[attr-defined]
