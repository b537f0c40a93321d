"""A learning curve: the dev score of models trained on ever more of the corpus."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..corpus.groups import find_groups
from ..corpus.passages import count_words
from ..corpus.reading import read_documents
from ..errors import NestedNERError
from ..evaluation.difference import BETTER, score_difference
from ..io.options import Options
from ..io.report import Report
from ..training.fitting import CACHE
from ..training.recipe import Recipe
from .evaluate import evaluate
from .train import train_on

FORMAT_VERSION = 1
_HALVINGS = 3
_WORTHWHILE = 0.02  # F1 for twice the annotation
PAYS, FLAT, UNCLEAR = "yes", "little", "cannot tell"


def learning_curve(recipe: Recipe, output: Path, log: Callable[[str], None]) -> dict[str, Any]:
    """Each sample holds the smaller ones. Finished models are kept in `output`/curve."""
    train, dev = (read_documents(path, Options(), Report()) for path in (recipe.train, recipe.dev))
    groups = find_groups([document for document in train if document.annotated])
    groups.sort(key=lambda group: group.draw(f"curve {recipe.seed}"))
    sizes = sorted({len(groups) >> halvings for halvings in range(_HALVINGS + 1)})
    sizes = [size for size in sizes if any(group.has_mentions for group in groups[:size])]
    if len(sizes) < 2:
        raise NestedNERError(
            f"{recipe.train} has too few documents with mentions to halve. Annotate more."
        )
    recipe = replace(recipe, is_quiet=True, cache=output / CACHE)
    points, comparisons = [], []
    for number, size in enumerate(sizes, 1):
        sample = [document for group in groups[:size] for document in group.documents]
        log(f"Training model {number} of {len(sizes)}, on {len(sample):,} documents.")
        parts = {"train": sample, "dev": dev}
        model = train_on(parts, recipe, output / "curve" / str(number), lambda note: None)
        report, own, *_ = evaluate(model, dev)
        comparisons.append(own)
        points.append(
            {
                "documents": len(sample),
                "words": sum(count_words(document.text) for document in sample),
                "mentions": sum(len(document.mentions) for document in sample),
                **{key: report[key] for key in ("overall", "by_label", "intervals")},
            }
        )
    gain = score_difference(*comparisons[-2:])
    rows = {label: _judge(row) for label, row in gain["by_label"].items()}
    last = {"overall": _judge(gain["overall"]), "by_label": rows}
    return {"format_version": FORMAT_VERSION, "points": points, "last_doubling": last}


def _judge(row: dict[str, Any]) -> dict[str, Any]:
    """A label that no model has learned shows no gain, and may yet gain the most."""
    is_flat = row["interval"] and row["interval"][1] < _WORTHWHILE and row["b"] > 0
    pays = FLAT if is_flat else PAYS if row["verdict"] == BETTER else UNCLEAR
    return {key: row[key] for key in ("difference", "interval", "support")} | {"pays": pays}
