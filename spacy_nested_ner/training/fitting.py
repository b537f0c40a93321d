"""One training run, from a recipe to a calibrated model-best."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from spacy.training.initialize import init_nlp
from spacy.training.loop import DIR_MODEL_BEST, DIR_MODEL_LAST
from thinc.api import Config

from .. import __version__
from ..errors import NestedNERError
from ..files import explain_full_disk, fingerprint, replace_folder, restore_folder
from ..pipeline.loading import use_gpu
from .calibrating import calibrate
from .growing import start_from
from .loop import Trainer
from .recipe import COMPONENT, Recipe, fill_config, plan_steps
from .tokenizer import fit_tokenizer

UNFINISHED = ".unfinished"  # in the output folder, until the run is over
_CURE = "Free some space and run the same command again: it resumes where it stopped."


def fit(recipe: Recipe, output: Path, say: Callable[[str], None]) -> float:
    """Train, and return model-best's F1 on the dev set. The old models stay until the end."""
    if recipe.base and output.resolve() in Path(recipe.base).resolve().parents:
        raise NestedNERError(
            f"Training would overwrite {recipe.base}, the pipeline that it continues from. Copy "
            f"it out of {output} first, and name the copy."
        )
    use_gpu(recipe.gpu_id)
    work, models = output / UNFINISHED, (DIR_MODEL_LAST, DIR_MODEL_BEST)
    with explain_full_disk(work, _CURE):
        _clear(work)
        for name in models:
            restore_folder(output / name)
        config = _configure(recipe, work, say)
        inputs = [recipe.train, recipe.dev, recipe.lexicon, recipe.base]
        run = fingerprint([__version__, config.to_str()], [Path(each) for each in inputs if each])
        trainer = Trainer(init_nlp(config, use_gpu=recipe.gpu_id), work / "checkpoint", run)
        trainer.train(say)
    with explain_full_disk(output / DIR_MODEL_LAST, _CURE):
        trainer.save(work / DIR_MODEL_LAST)
    trainer.use_best()
    score = _calibrate(trainer)
    with explain_full_disk(output / DIR_MODEL_BEST, _CURE):
        trainer.save(work / DIR_MODEL_BEST)
        for name in models:
            replace_folder(work / name, output / name)
    shutil.rmtree(work)
    return score


def _clear(work: Path) -> None:
    """Remove the folders that a killed run left half written. Its checkpoint is a file."""
    work.mkdir(parents=True, exist_ok=True)
    for folder in filter(Path.is_dir, list(work.iterdir())):
        shutil.rmtree(folder)


def _configure(recipe: Recipe, work: Path, say: Callable[[str], None]) -> Config:
    filled = fill_config(recipe, say).to_str()
    config = Config().from_str(filled, interpolate=False, overrides=recipe.overrides)
    if recipe.base:
        start_from(recipe.base, config, work, say)
    elif recipe.tokenizer == "fitted":
        fit_tokenizer(config, recipe, say)
    plan_steps(config, recipe)
    return config


def _calibrate(trainer: Trainer) -> float:
    nlp = trainer.nlp
    pipe: Any = nlp.get_pipe(COMPONENT)
    examples = list(trainer.dev_corpus(nlp))
    calibrate(nlp, pipe, examples)
    scores = nlp.evaluate(examples)
    performance = nlp.meta["performance"]
    performance.update({name: scores[name] for name in performance if name in scores})
    return scores[f"spans_{pipe.key}_f"] or 0.0
