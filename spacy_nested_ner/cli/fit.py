from pathlib import Path
from typing import Annotated, Any, Literal

import srsly
import typer
from thinc.api import ConfigValidationError
from wasabi import msg

from ..errors import NestedNERError
from ..training.fitting import fit
from ..training.recipe import Recipe
from ._settings import parse_settings

_LEARNED_NOTHING_BELOW = 0.01


def main(
    config: Annotated[Path, typer.Argument(exists=True, help="A config, such as default.cfg.")],
    train: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A .spacy file.")],
    dev: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A .spacy file.")],
    output: Annotated[Path, typer.Argument(help="The folder for model-best and model-last.")],
    lexicon: Annotated[str, typer.Option(help="A file from `nested-ner lexicon`.")] = "",
    lang: Annotated[str, typer.Option(help="The language of the tokenizer.")] = "en",
    tagger: Annotated[str, typer.Option(help="A pipeline whose tags the model reads.")] = "",
    vectors: Annotated[str, typer.Option(help="A pipeline with static word vectors.")] = "",
    transformer: Annotated[str, typer.Option(help="A Hugging Face model or folder.")] = "",
    tokenizer: Annotated[
        Literal["fitted", "stock"], typer.Option(help="fitted also splits where mentions end.")
    ] = "fitted",
    base: Annotated[str, typer.Option(help="A trained pipeline to continue from.")] = "",
    epochs: Annotated[float, typer.Option(min=0, help="0 chooses by the corpus's size.")] = 0,
    seed: Annotated[int, typer.Option(help="The random seed.")] = 0,
    gpu_id: Annotated[int, typer.Option(help="The GPU to use, or -1 for the CPU.")] = -1,
    overrides: Annotated[
        str, typer.Option(help='Config settings: "training.dropout=0.2 section.key=value".')
    ] = "",
) -> None:
    """Train as `spacy train` does, for as long as the corpus needs, and calibrate the scores.

    Run it again to resume a run that was stopped.
    """
    recipe = Recipe(
        config, train, dev, lexicon, lang, tagger, vectors, transformer, epochs, seed, tokenizer,
        _parse(overrides), base, gpu_id,
    )  # fmt: skip
    try:
        score = fit(recipe, output, msg.info)
    except ConfigValidationError as error:
        raise NestedNERError(f"{config}, with its overrides, is not valid.{error}") from None
    if score < _LEARNED_NOTHING_BELOW:
        msg.warn(
            f"The model learned nothing: its F1 on {dev} is {100 * score:.1f}.",
            "Run `nested-ner check` on the two files, annotate more text, or raise --vars.epochs.",
        )
    else:
        msg.good(f"{output / 'model-best'} has F1 {100 * score:.1f} on {dev}.")


def _parse(overrides: str) -> dict[str, Any]:
    parsed = {}
    for key, value in parse_settings(overrides).items():
        if "." not in key:
            raise NestedNERError(f"The override {key!r} names no section. Write section.key=value.")
        try:
            parsed[key] = srsly.json_loads(value)
        except ValueError:
            parsed[key] = value
    return parsed
