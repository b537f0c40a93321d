from pathlib import Path
from typing import Annotated

import typer
from wasabi import msg

from ._settings import parse_overrides
from ._training import Epochs, GpuId, Overrides, Seed, Terms, Tokenizer, Transformer

_LEARNED_NOTHING_BELOW = 0.01
_SMALL_CORPUS_WORDS = 250_000


def main(
    config: Annotated[Path, typer.Argument(exists=True, help="A config, such as default.cfg.")],
    train: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A .spacy file.")],
    dev: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A .spacy file.")],
    output: Annotated[Path, typer.Argument(help="The folder for model-best and model-last.")],
    lexicon: Annotated[str, typer.Option(help="A file from `nested-ner lexicon`.")] = "",
    lang: Annotated[str, typer.Option(help="The language of the tokenizer.")] = "en",
    tagger: Annotated[str, typer.Option(help="A pipeline whose tags the model reads.")] = "",
    vectors: Annotated[str, typer.Option(help="A pipeline with static word vectors.")] = "",
    transformer: Transformer = "",
    tokenizer: Tokenizer = "fitted",
    base: Annotated[str, typer.Option(help="A trained pipeline to continue from.")] = "",
    epochs: Epochs = 0,
    seed: Seed = 0,
    gpu_id: GpuId = -1,
    overrides: Overrides = "",
    terms: Terms = "",
    reuse: Annotated[
        bool, typer.Option("--reuse", help="Keep a model that the same settings and data made.")
    ] = False,
) -> None:
    """Train as `spacy train` does, for as long as the corpus needs, and calibrate the scores.

    Run it again to resume a run that was stopped.
    """
    from ..training.fitting import fit
    from ..training.recipe import Recipe, count_words

    recipe = Recipe(
        config, train, dev, lexicon, lang, tagger, vectors, transformer, epochs, seed, tokenizer,
        parse_overrides(overrides), base, gpu_id, terms,
    )  # fmt: skip
    score = fit(recipe, output, msg.info, reuse=reuse)
    if score < _LEARNED_NOTHING_BELOW:
        msg.warn(
            f"The model learned nothing: its F1 on {dev} is {100 * score:.1f}.",
            "Run `nested-ner check` on the two files, annotate more text, or raise --vars.epochs.",
        )
    else:
        msg.good(f"{output / 'model-best'} has F1 {100 * score:.1f} on {dev}.")
    is_plain = config.stem == "default" and not (transformer or base)
    if is_plain and (n_words := count_words(train)) < _SMALL_CORPUS_WORDS:
        msg.info(
            f"This corpus has only {n_words:,} words. `--vars.config frozen` is usually several "
            "points better at that size, with a download and slower prediction. The workflow "
            "`distill` wins the speed back."
        )
