from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ._reading import Lang
from ._results import print_ending
from ._settings import parse_overrides
from ._training import Epochs, GpuId, Overrides, Seed, Terms, Transformer


def main(
    config: Annotated[Path, typer.Argument(exists=True, help="A config, such as default.cfg.")],
    train: Annotated[Path, typer.Argument(help="The training data, in any format.")],
    dev: Annotated[Path, typer.Argument(help="The dev data, in any format.")],
    output: Annotated[Path, typer.Argument(help="The folder for curve.json and curve.svg.")],
    lang: Lang = "en",
    vectors: Annotated[str, typer.Option(help="A pipeline with static word vectors.")] = "",
    transformer: Transformer = "",
    terms: Terms = "",
    epochs: Epochs = 0,
    seed: Seed = 0,
    gpu_id: GpuId = -1,
    overrides: Overrides = "",
) -> None:
    """Train on an eighth, a quarter, half and all of a corpus, and say whether more would pay."""
    from ..evaluation.curve_plot import draw_curve
    from ..evaluation.tables import format_interval, format_tables
    from ..jobs.curve import learning_curve
    from ..jobs.evaluate import write_results
    from ..training.recipe import Recipe

    recipe = Recipe(
        config, train, dev, lang=lang, vectors=vectors, transformer=transformer, epochs=epochs,
        seed=seed, overrides=parse_overrides(overrides), gpu_id=gpu_id, terms=terms,
    )  # fmt: skip
    curve = learning_curve(recipe, output, partial(print, flush=True))
    points, gains = curve["points"], curve["last_doubling"]
    sizes = [f"{point['words']:,}" for point in points]
    rows = [["F1 by words", *sizes, "Last gain", "95% interval", "More would pay"]]
    for label, gain in [(None, gains["overall"]), *gains["by_label"].items()]:
        own = (
            p["overall"] if label is None else p["by_label"].get(label, {"f": 0}) for p in points
        )
        change = f"{100 * gain['difference']:+.1f}", format_interval(gain["interval"], "+")
        rows.append(
            [label or "overall", *(f"{100 * r['f']:.1f}" for r in own), *change, gain["pays"]]
        )
    print(format_tables([rows]))
    print("Twice the annotation usually gains a little less than the last doubling did.")
    paths = output / "curve.json", output / "curve.svg"
    write_results(curve, paths[0], partial(draw_curve, curve), paths[1])
    print_ending((), *paths)
