"""The commands that judge a model, or the annotations."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import NestedNERError
from ..files import check_outputs
from ..training.settings import BEST, PREVIOUS, split_files
from .options import (
    MODEL_SETTINGS,
    Flags,
    GpuId,
    Model,
    SpansKey,
    Verbose,
    folder_model,
    folder_settings,
    is_model,
    log,
    print_ending,
    with_flags,
)

TestData = Annotated[str, typer.Argument(help="Gold annotations. Default: the folder's test set.")]
Output = Annotated[Path | None, typer.Option(help="Write the results here, as JSON.")]
Html = Annotated[Path | None, typer.Option(help="Write a page of the results here.")]
Part = Annotated[
    str | None, typer.Option(help="train, dev, test or all. Default: test, else dev, else all.")
]


@with_flags("lang", reading=True)
def evaluate(
    model: Model = "",
    data: TestData = "",
    *,
    output: Output = None,
    html: Html = None,
    spans_key: SpansKey = None,
    part: Part = None,
    gpu_id: GpuId = -1,
    verbose: Verbose = False,
    flags: Flags,
) -> None:
    """Score a pipeline on annotated data, overall and by label, depth, nesting and length."""
    from ..evaluation.tables import format_report
    from ..jobs import evaluate as evaluating
    from ..pipeline.loading import use_gpu

    (model,), data = _fill_in([model, data], BEST)
    options = folder_settings(flags, data).options
    check_outputs([output, html], [data, options.texts, model])
    use_gpu(gpu_id)
    evaluation = evaluating.evaluate(
        model, evaluating.read_gold(data, options, part), spans_key=spans_key
    )
    print(f"Read {data}\n{evaluation.account.describe(verbose)}\n")
    print(format_report(evaluation.report))
    evaluating.write_evaluation(evaluation, output, html)
    print_ending(evaluation.report["notes"], output, html)


@with_flags("lang", reading=True)
def compare(
    a: Annotated[str, typer.Argument(help=f"The earlier pipeline. Default: {PREVIOUS}.")] = "",
    b: Annotated[str, typer.Argument(help=f"The new pipeline. Default: {BEST}.")] = "",
    data: TestData = "",
    *,
    output: Output = None,
    html: Html = None,
    spans_key: SpansKey = None,
    part: Part = None,
    gpu_id: GpuId = -1,
    verbose: Verbose = False,
    flags: Flags,
) -> None:
    """Say whether pipeline B is better than A by more than noise, and what it fixed and broke."""
    from ..evaluation.difference import build_difference_tables
    from ..evaluation.tables import format_tables
    from ..jobs import compare as comparing
    from ..jobs.evaluate import read_gold
    from ..pipeline.loading import use_gpu

    (a, b), data = _fill_in([a, b, data], PREVIOUS, BEST)
    options = folder_settings(flags, data).options
    check_outputs([output, html], [data, options.texts, a, b])
    use_gpu(gpu_id)
    gold = read_gold(data, options, part)
    contest = comparing.compare(a, b, gold, spans_key=spans_key)
    report = contest.report
    documents, changes = report["documents"], report["changes"]
    seen = ("not known" if n is None else f"{n:,}" for n in documents["training_text"].values())
    print(f"Read {data}\n{gold.account.describe(verbose)}\n\nA: {a}\nB: {b}")
    print(format_tables(build_difference_tables(report)))
    print(f"Documents compared: {documents['compared']:,}")
    print("Training text among the documents: {} for A, {} for B".format(*seen))
    print(f"B fixed {changes['fixed']:,} of A's errors, and made {changes['broke']:,} new ones.")
    print(f"\n{report['verdict']}")
    comparing.write_contest(contest, output, html)
    print_ending(report["notes"], output, html)


@with_flags(*MODEL_SETTINGS, reading=True)
def audit(
    data: Annotated[str, typer.Argument(help="The annotations. Default: the folder's.")] = "",
    *,
    output: Output = None,
    html: Html = None,
    top: Annotated[int, typer.Option(min=0, help="How many to print.")] = 20,
    folds: Annotated[int, typer.Option(help="How many models to train. 0 trains none.")] = 3,
    model: Annotated[str, typer.Option(help="A pipeline to ask instead of training any.")] = "",
    verbose: Verbose = False,
    flags: Flags,
) -> None:
    """Rank the likely slips in a corpus's annotations."""
    from ..corpus.reading import read_documents
    from ..evaluation.webpage import render_audit_page
    from ..io.report import Report
    from ..jobs import audit as auditing
    from ..jobs.evaluate import write_results
    from ..pipeline.loading import load_pipeline, use_gpu

    settings, account = folder_settings(flags, data), Report()
    check_outputs([output, html], [settings.data, settings.options.texts, model])
    use_gpu(settings.gpu_id)
    documents = read_documents(settings.data, settings.options, account)
    log(f"Read {settings.data}\n{account.describe(verbose)}\n")
    asked = load_pipeline(model) if model else None
    slips = auditing.audit(documents, settings, log, folds=folds, model=asked)
    report = {"data": settings.data, **auditing.describe_slips(slips, documents)}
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


def _fill_in(arguments: list[str], *models: str) -> tuple[list[str], str]:
    """The models and the data, with the folder's own for those that are not given."""
    given, data = [each for each in arguments if each], str(split_files()["test"])
    if len(given) > len(models) or (given and not is_model(given[-1])):
        data = given.pop()
    elif not Path(data).exists():
        raise NestedNERError(f"There is no {data} here. Name the gold annotations.")
    return [*given, *map(folder_model, models[len(given) :])], data
