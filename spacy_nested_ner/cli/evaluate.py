from pathlib import Path
from typing import Annotated

import typer

from ..errors import NestedNERError
from ..io.options import Options
from ._reading import Verbose, with_reading_flags


@with_reading_flags
def main(
    model: Annotated[str, typer.Argument(help="A pipeline that writes spans: a folder or a name.")],
    data: Annotated[Path, typer.Argument(help="Gold annotations, in any format of `convert`.")],
    *,
    output: Annotated[Path | None, typer.Option(help="Write the figures here, as JSON.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write a page of the errors here.")] = None,
    spans_key: Annotated[
        str | None,
        typer.Option(help="The span group to score, or ents. Default: the pipeline's own."),
    ] = None,
    part: Annotated[
        str | None,
        typer.Option(help="train, dev, test or all. Default: test, else dev, else all."),
    ] = None,
    gpu_id: Annotated[int, typer.Option(help="The GPU to use, or -1 for the CPU.")] = -1,
    verbose: Verbose = False,
    options: Options,
) -> None:
    """Score a pipeline on annotated data, overall and by label, depth, nesting and length."""
    from ..evaluation.tables import format_report
    from ..jobs.evaluate import evaluate, write_evaluation

    _check_targets([path for path in (output, html) if path], data)
    evaluation = evaluate(
        model, data, options=options, part=part, spans_key=spans_key, gpu_id=gpu_id
    )
    report, _, account = evaluation
    print(f"Read {data}\n{account.describe(verbose)}\n\n{format_report(report)}")
    for note in report["notes"]:
        print(f"\nWarning: {note}")
    write_evaluation(evaluation, output, html)
    for path in filter(None, (output, html)):
        print(f"Wrote {path}")


def _check_targets(targets: list[Path], data: Path) -> None:
    taken = {data.resolve()}
    for path in targets:
        if path.is_dir() or path.resolve() in taken:
            raise NestedNERError(
                f"{path} is a folder, the data or the other output. Name a file of its own."
            )
        taken.add(path.resolve())
