from pathlib import Path
from typing import Annotated

import typer
from wasabi import msg

from ..template import UNSET_DATA
from ._settings import parse_overrides
from ._training import Configs, Epochs, GpuId, Overrides, Seed, Transformer


def main(
    corpus: Annotated[Path, typer.Argument(help="The folder for the three parts.")],
    output: Annotated[Path, typer.Argument(help="The folder for model-best and model-last.")],
    data: Annotated[str, typer.Option(help="A local copy. Default: the project's asset.")] = "",
    configs: Configs = Path("configs"),
    transformer: Transformer = "",
    epochs: Epochs = 0,
    seed: Seed = 0,
    gpu_id: GpuId = -1,
    overrides: Overrides = "",
) -> None:
    """Train a general English model (PER, ORG, LOC, MISC) on the EWT-NNER corpus."""
    from ..jobs.starter import CAVEAT, fetch_corpus, train_starter
    from ..training.recipe import Recipe

    msg.warn(CAVEAT)
    recipe = Recipe(
        configs / "frozen.cfg",
        corpus / "train.spacy",
        corpus / "dev.spacy",
        lexicon=str(corpus / "lexicon"),
        transformer=transformer,
        epochs=epochs,
        seed=seed,
        overrides=parse_overrides(overrides),
        gpu_id=gpu_id,
    )
    source = fetch_corpus(Path.cwd()) if data in ("", UNSET_DATA) else Path(data)
    score = train_starter(source, recipe, output, lambda note: print(note, flush=True))
    msg.good(f"{output / 'model-best'} has F1 {100 * score:.1f} on {recipe.dev}.")
