import sys
from pathlib import Path
from typing import Annotated

import typer
from tqdm import tqdm

from ..batch.apply_job import ApplyJob
from ..batch.collection import Collection
from ..batch.documents import Unreadable
from ..batch.readers import READERS
from ..batch.runners import open_runner
from ..batch.writers import FORMATS, choose_format
from ..errors import NestedNERError
from ..pipeline.loading import load_pipeline
from ._workers import NProcess, Ray, RayAddress

_SOME_UNREADABLE = 3  # 1 is an error with no output, and 2 a wrong command line


def main(
    model: Annotated[str, typer.Argument(help="A trained pipeline's folder or package name.")],
    source: Annotated[
        Path, typer.Argument(metavar="INPUT", help="A file, a folder, or - for standard input.")
    ],
    output: Annotated[
        Path, typer.Argument(help="A .csv, .jsonl, .parquet or .spacy file, or a .brat folder.")
    ],
    text_column: Annotated[str, typer.Option(help="The column that holds the text.")] = "text",
    id_column: Annotated[
        str | None, typer.Option(help="The column of document ids. Default: id, if there is one.")
    ] = None,
    input_format: Annotated[
        str | None, typer.Option(help=f"Overrides the extension: {', '.join(READERS)}.")
    ] = None,
    output_format: Annotated[
        str | None, typer.Option(help=f"Overrides the extension: {', '.join(FORMATS)}.")
    ] = None,
    spans_key: Annotated[
        str | None, typer.Option(help="The key in doc.spans. Default: the pipeline's own.")
    ] = None,
    max_length: Annotated[
        int | None,
        typer.Option(min=1, help="The most characters in a text. Default: nlp.max_length."),
    ] = None,
    n_process: NProcess = None,
    ray: Ray = False,
    ray_address: RayAddress = "",
) -> None:
    """Find the mentions in a collection of texts. Run it again to resume a broken run."""
    if output.resolve() == source.resolve():
        raise NestedNERError(f"{output} is the input. Name another output.")
    chosen = choose_format(output, output_format)
    collection = Collection(source, input_format, text_column, id_column, leave_out=output)
    with open_runner(n_process, ray, ray_address) as runner:
        nlp = load_pipeline(model)
        nlp.max_length = max_length or nlp.max_length
        # Resolved, so that a link is written through and "." has a name.
        job = ApplyJob(nlp, collection, output.resolve(), chosen, _print_unreadable, spans_key)
        totals = job.run(runner)
    if collection.passed_over:
        print(collection.describe_passed_over())
    if totals.resumed:
        print(f"Resumed: an earlier run had finished {totals.resumed:,} documents.")
    print(
        f"Wrote {totals.mentions:,} mentions from {totals.documents:,} documents "
        f"({totals.words:,} words) to {output}"
    )
    if totals.unreadable:
        print(f"Left out {totals.unreadable:,} that could not be read.", file=sys.stderr)
        raise typer.Exit(_SOME_UNREADABLE)


def _print_unreadable(unreadable: Unreadable) -> None:
    tqdm.write(f"Cannot read {unreadable}", file=sys.stderr)
