"""One training run, from a recipe to a calibrated model-best."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from spacy.training.initialize import init_nlp
from spacy.training.loop import DIR_MODEL_BEST, DIR_MODEL_LAST
from spacy.util import load_meta
from thinc.api import Config, ConfigValidationError

from .. import __version__
from ..errors import NestedNERError
from ..files import explain_full_disk, fingerprint, replace_folder, restore_folder
from ..model.frozen import frozen_layers
from ..pipeline.loading import use_gpu
from .calibrating import calibrate, choose_precision
from .growing import start_from
from .loop import Trainer
from .recipe import COMPONENT, Recipe, fill_config, plan_steps
from .tokenizer import fit_tokenizer

UNFINISHED = ".unfinished"  # in the output folder, until the run is over
CACHE = "cache"
_MODELS = (DIR_MODEL_LAST, DIR_MODEL_BEST)
_RUN_KEY = "training_fingerprint"
_HINT = "Free some space and run the same command again: it resumes where it stopped."


def fit(recipe: Recipe, output: Path, log: Callable[[str], None], *, reuse: bool = False) -> float:
    """Train, and return model-best's F1 on the dev set. The old models stay until the end.

    With `reuse`, a model-best that the same settings and data made is kept.
    """
    check_not_overwritten(recipe.base, output)
    use_gpu(recipe.gpu_id)
    work = output / UNFINISHED
    with explain_full_disk(work, _HINT):
        _clear(work)
        for name in _MODELS:
            restore_folder(output / name)
        config = _configure(recipe, work, log)
        inputs: list[Path | str] = [recipe.train, recipe.dev, recipe.lexicon, recipe.base]
        inputs += [recipe.terms, recipe.tagger, recipe.vectors, recipe.transformer]  # if paths
        run = fingerprint([__version__, config.to_str()], [Path(each) for each in inputs if each])
        if reuse and (meta := _read_meta(output / DIR_MODEL_BEST)).get(_RUN_KEY) == run:
            log(f"Kept {output / DIR_MODEL_BEST}, which the same settings and data made.")
            shutil.rmtree(work)
            return meta["performance"].get("spans_sc_f") or 0.0
        try:
            nlp = init_nlp(config, use_gpu=recipe.gpu_id)
        except ConfigValidationError as error:
            raise NestedNERError(
                f"{recipe.config}, with its overrides, is not valid.{error}"
            ) from None
        nlp.meta[_RUN_KEY] = run
        pipe: Any = nlp.get_pipe(COMPONENT)
        for layer in frozen_layers(pipe.model):
            if not layer.cache:  # it comes from the base, and was not initialised
                layer.use_cache(recipe.cache or output / CACHE)
        trainer = Trainer(nlp, work / "checkpoint", run)
        if recipe.base:
            pipe.survey(list(trainer.train_corpus(nlp)))
        trainer.train(log, is_quiet=recipe.is_quiet)
    with explain_full_disk(output / DIR_MODEL_LAST, _HINT):
        trainer.save(work / DIR_MODEL_LAST)
    trainer.use_best()
    score = _calibrate(trainer)
    with explain_full_disk(output / DIR_MODEL_BEST, _HINT):
        trainer.save(work / DIR_MODEL_BEST)
        for name in _MODELS:
            replace_folder(work / name, output / name)
    shutil.rmtree(work)
    return score


def check_not_overwritten(pipeline: str, output: Path) -> None:
    path = Path(pipeline).resolve()
    if pipeline and path.parent == output.resolve() and path.name in _MODELS:
        raise NestedNERError(
            f"Training would overwrite {pipeline}, the pipeline that it learns from. Copy it out "
            f"of {output} first, and name the copy."
        )


def _read_meta(model: Path) -> dict[str, Any]:
    try:
        return load_meta(model / "meta.json")
    except (OSError, ValueError):
        return {}


def _clear(work: Path) -> None:
    """Remove the folders that a killed run left half written. Its checkpoint is a file."""
    work.mkdir(parents=True, exist_ok=True)
    for folder in filter(Path.is_dir, list(work.iterdir())):
        shutil.rmtree(folder)


def _configure(recipe: Recipe, work: Path, log: Callable[[str], None]) -> Config:
    config = fill_config(recipe, log)
    if config["paths"].get("cache", "") is None:
        config["paths"]["cache"] = str(recipe.cache or work.parent / CACHE)
    config = Config().from_str(config.to_str(), interpolate=False, overrides=recipe.overrides)
    if recipe.base:
        start_from(recipe.base, config, work, log)
    elif recipe.tokenizer == "fitted":
        fit_tokenizer(config, recipe, log)
    plan_steps(config, recipe)
    return config


def _calibrate(trainer: Trainer) -> float:
    nlp = trainer.nlp
    pipe: Any = nlp.get_pipe(COMPONENT)
    examples = list(trainer.dev_corpus(nlp))
    calibrate(nlp, pipe, examples)
    scores = choose_precision(nlp, pipe, examples)
    performance = nlp.meta["performance"]
    performance.update({name: scores[name] for name in performance if name in scores})
    return scores[f"spans_{pipe.key}_f"] or 0.0
