"""Turns a shipped config and the project's variables into the config for one run."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from spacy.language import Language
from spacy.util import load_config
from thinc.api import Config

from ..errors import NestedNERError
from ..io.formats.docbin import parse_docbin
from ..pipeline.loading import load_pipeline
from ..pipeline.tagger import Tagger
from ..template import template_dir

COMPONENT = "nested_ner"
_FULL_SIZE_WORDS = 400_000


@dataclass(frozen=True)
class Recipe:
    """An empty string is an option that was not set, as the project passes it."""

    config: Path
    train: Path
    dev: Path
    lexicon: str = ""
    lang: str = "en"
    tagger: str = ""
    vectors: str = ""
    transformer: str = ""
    epochs: float = 0
    seed: int = 0
    tokenizer: Literal["fitted", "stock"] = "fitted"
    overrides: dict[str, Any] = field(default_factory=dict)
    base: str = ""
    gpu_id: int = -1
    terms: str = ""
    cache: Path | None = None  # for a frozen transformer, if not in the output folder
    is_quiet: bool = False  # leaves out the table of steps


def fill_config(recipe: Recipe, log: Callable[[str], None]) -> Config:
    config = load_config(recipe.config)
    config["paths"].update(train=str(recipe.train), dev=str(recipe.dev))
    config["paths"]["lexicon"] = recipe.lexicon or None
    config["nlp"]["lang"], config["system"]["seed"] = recipe.lang, recipe.seed
    if recipe.terms and recipe.base:
        raise NestedNERError(
            f"{recipe.base} keeps the terms that it was trained with, and takes no others. Leave "
            "out --vars.terms or --vars.base."
        )
    if recipe.terms:
        config["initialize"]["components"][COMPONENT]["terms"] = recipe.terms
    model = config["components"][COMPONENT]["model"]
    _use_transformer(config, model, recipe)
    if recipe.vectors and "include_static_vectors" in model["tok2vec"]:
        model["tok2vec"]["include_static_vectors"] = True
        config["paths"]["vectors"] = recipe.vectors
    elif recipe.vectors:
        log(f"This encoder reads no static vectors, so {recipe.vectors} is left out.")
    _use_tagger(config, model["tok2vec"], recipe, log)
    return config


def plan_steps(config: Config, recipe: Recipe) -> None:
    """Give the run a length in steps, because the learning rate falls to 0 at the last one."""
    training, overrides = config["training"], recipe.overrides
    if "training.max_steps" not in overrides:
        _steps_from_epochs(config, recipe)
    elif "training.max_epochs" not in overrides:
        training["max_epochs"] = 0
    interval = overrides.get("training.eval_frequency", training["eval_frequency"])
    if steps := training["max_steps"]:
        interval = min(interval, steps)  # or the last steps would never be scored
        rate = training["optimizer"]["learn_rate"]
        is_ours = "training.optimizer.learn_rate.total_steps" not in overrides
        if is_ours and isinstance(rate, dict) and "total_steps" in rate:
            rate["total_steps"] = steps
    training["eval_frequency"] = interval


def count_epochs(recipe: Recipe, at_full_size: float, n_words: int) -> float:
    """A small corpus needs more passes: twice as many for an eighth of the words."""
    return recipe.epochs or at_full_size * max(1, _FULL_SIZE_WORDS / max(n_words, 1)) ** (1 / 3)


def count_words(corpus: Path) -> int:
    return sum(map(len, parse_docbin(corpus.read_bytes()).tokens))


def _steps_from_epochs(config: Config, recipe: Recipe) -> None:
    training = config["training"]
    docs = parse_docbin(recipe.train.read_bytes()).tokens
    words = max(1, sum(map(len, docs[: config["corpora"]["train"].get("limit") or None])))
    epochs = count_epochs(recipe, training["max_epochs"], words)
    if not epochs > 0:
        return  # the config counts steps itself
    size = training["batcher"]["size"]
    batches = math.ceil(words / size) if isinstance(size, int) else len(docs)
    evaluations = max(1, training["max_steps"] // training["eval_frequency"])
    interval = math.ceil(epochs * batches / evaluations)
    training.update(max_epochs=0, max_steps=interval * evaluations, eval_frequency=interval)
    rate = training["optimizer"]["learn_rate"]
    if isinstance(rate, dict) and isinstance(rate.get("warmup_steps"), int):
        rate["warmup_steps"] = min(rate["warmup_steps"], 1 + training["max_steps"] // 10)


def carry_frozen(config: Config, source: str, nlp: Language, names: list[str]) -> None:
    """Put components of another pipeline, as they are, in front of ours."""
    config["nlp"]["pipeline"] = [*names, COMPONENT]
    config["training"]["frozen_components"] = names
    weights = config["training"].setdefault("score_weights", {})
    for name in names:
        config["components"][name] = {"source": source}
        scores = nlp.get_pipe_meta(name).default_score_weights or {}
        weights.update({score: None for score in scores if not score.startswith("spans_sc_")})
    if nlp.vocab.vectors_length:
        config["paths"]["vectors"] = source
    # They were trained with that pipeline's tokens and norms.
    copy = {"@callbacks": "spacy.copy_from_base_model.v1", "tokenizer": source, "vocab": source}
    config["initialize"]["before_init"] = copy


def _use_tagger(
    config: Config, encoder: dict[str, Any], recipe: Recipe, log: Callable[[str], None]
) -> None:
    settings = [key for key in ("use_tags", "tag_width") if encoder.get(key)]
    if settings and not recipe.tagger:
        encoder[settings[0]] = type(encoder[settings[0]])()  # False or 0
        log("No tagger is named (--vars.tagger), so the model trains without the tag embedding.")
    elif settings:
        nlp = Tagger(recipe.tagger).nlp
        if recipe.vectors not in ("", recipe.tagger) and nlp.vocab.vectors_length:
            own = load_pipeline(recipe.vectors).vocab.vectors
            if own.shape != nlp.vocab.vectors.shape or own.name != nlp.vocab.vectors.name:
                raise NestedNERError(
                    f"The tagger {recipe.tagger} has vectors of its own, and a pipeline holds one "
                    f"table. Use --vars.vectors {recipe.tagger}, or a tagger without vectors."
                )
        carry_frozen(config, recipe.tagger, nlp, nlp.pipe_names)
        config["corpora"]["train"]["annotators"] = nlp.pipe_names


def _use_transformer(config: Config, model: dict[str, Any], recipe: Recipe) -> None:
    """Name transformer.cfg's model, or put its transformer under another config's encoder."""
    if "transformer" in config["paths"]:
        if recipe.transformer or recipe.lang != "en":
            other = config["paths"].get("multilingual_transformer", config["paths"]["transformer"])
            config["paths"]["transformer"] = recipe.transformer or other
        return
    if not recipe.transformer:
        return
    donor = load_config(template_dir() / "configs" / "transformer.cfg")
    config["paths"]["transformer"] = recipe.transformer
    config["system"]["gpu_allocator"] = donor["system"]["gpu_allocator"]
    config["nlp"]["batch_size"] = donor["nlp"]["batch_size"]
    given = donor["components"][COMPONENT]["model"]
    transformer, scale = given["tok2vec"]["word_embedding"], given["head"]["learn_rate_scale"]
    model["head"]["learn_rate_scale"], model["bfloat16"] = scale, given["bfloat16"]
    if model["tok2vec"]["@architectures"].startswith("spacy-nested-ner."):
        model["tok2vec"].update(word_embedding=transformer, learn_rate_scale=scale)
    else:
        model["tok2vec"] = transformer
    for key in "optimizer", "max_epochs", "batcher":
        config["training"][key] = donor["training"][key]
