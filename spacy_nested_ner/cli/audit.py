from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from ..io.options import Options
from ._reading import Lang, Verbose, with_reading_flags
from ._results import Gold, Html, Output, check_targets, print_ending
from ._settings import parse_overrides
from ._training import Epochs, GpuId, Overrides, Seed


@with_reading_flags
def main(
    data: Gold,
    *,
    lang: Lang = "xx",
    output: Output = None,
    html: Html = None,
    top: Annotated[int, typer.Option(min=0, help="How many to print.")] = 20,
    folds: Annotated[int, typer.Option(help="How many models to train. 0 trains none.")] = 3,
    model: Annotated[str, typer.Option(help="A pipeline to ask instead of training any.")] = "",
    config: Annotated[str, typer.Option(help="The models' config: a name or a file.")] = "default",
    epochs: Epochs = 0,
    seed: Seed = 0,
    gpu_id: GpuId = -1,
    overrides: Overrides = "",
    verbose: Verbose = False,
    options: Options,
) -> None:
    """Rank the likely slips in a corpus's annotations."""
    from ..corpus.reading import read_documents
    from ..evaluation.webpage import render_audit_page
    from ..io.report import Report
    from ..jobs.audit import audit, describe_slips
    from ..jobs.evaluate import write_results
    from ..jobs.train import find_config
    from ..pipeline.loading import load_pipeline, use_gpu
    from ..training.recipe import Recipe

    check_targets(data, output, html)
    use_gpu(gpu_id)
    account, log = Report(), partial(print, flush=True)
    documents = read_documents(data, options, account)
    log(f"Read {data}\n{account.describe(verbose)}\n")
    recipe = Recipe(
        find_config(config), Path(), Path(), lang=lang, epochs=epochs, seed=seed, gpu_id=gpu_id,
        overrides=parse_overrides(overrides),
    )  # fmt: skip
    slips = audit(
        documents, recipe, log, folds=folds, model=load_pipeline(model) if model else None
    )
    report = {"data": str(data), **describe_slips(slips, documents)}
    print(f"{len(slips):,} possible slip(s), the likeliest first.")
    for row in report["slips"][:top]:
        change = " -> ".join(map(_show, (row["gold"], row["suggested"])))
        print(f"\n{row['score']:.2f} {row['place']} ({row['kind']})")
        print(f"     {change}\n     {row['reason']}")
    write_results(report, output, partial(render_audit_page, report, documents, slips), html)
    print_ending((), output, html)


def _show(mention: dict[str, Any] | None) -> str:
    if mention is None:
        return "nothing"
    offsets = ", ".join(f"{start}-{end}" for start, end in mention["fragments"])
    return f"{mention['text']!r} ({mention['label']}, {offsets})"
