import sys
from pathlib import Path
from typing import Annotated

import typer
from tqdm import tqdm

from ..data.document import InputError
from ..errors import NestedNERError
from ..io.formats import WRITERS, choose_writer
from ..io.options import TextOptions
from ..io.texts import Texts
from ..io.writing import find_brat_config
from ._reading import Encoding
from ._texts import IdColumn, InputFormat, MaxLength, TextColumn
from ._workers import NProcess, Ray, RayAddress
from ._writing import BratConfig

_SOME_UNREADABLE = 3  # 1 is an error with no output, and 2 a wrong command line


def main(
    model: Annotated[str, typer.Argument(help="A trained pipeline's folder or package name.")],
    source: Annotated[
        Path,
        typer.Argument(metavar="INPUT", help="A file, folder or archive, or - for standard input."),
    ],
    output: Annotated[
        Path,
        typer.Argument(help="A .csv, .jsonl, .parquet or .spacy file, or what --to names."),
    ],
    text_column: TextColumn = "text",
    id_column: IdColumn = None,
    input_format: InputFormat = None,
    output_format: Annotated[
        str | None,
        typer.Option(
            "--output-format", "--to", help=f"Overrides the extension: {', '.join(WRITERS)}."
        ),
    ] = None,
    spans_key: Annotated[
        str | None, typer.Option(help="The key in doc.spans, or ents. Default: the pipeline's own.")
    ] = None,
    max_length: MaxLength = None,
    encoding: Encoding = None,
    brat_config: BratConfig = None,
    gpu_id: Annotated[int, typer.Option("--gpu-id", "-g", help="A GPU, or -1 for the CPU.")] = -1,
    n_process: NProcess = None,
    ray: Ray = False,
    ray_address: RayAddress = "",
) -> None:
    """Find the mentions in a collection of texts. Run it again to resume a broken run."""
    from ..jobs.apply import ApplyJob
    from ..jobs.runners import open_runner
    from ..pipeline.loading import load_pipeline, use_gpu

    if output.resolve() == source.resolve():
        raise NestedNERError(f"{output} is the input. Name another output.")
    if gpu_id >= 0 and (ray or ray_address or n_process not in (None, 1)):
        raise NestedNERError("--gpu-id runs in one process. Leave out --n-process and Ray.")
    chosen = choose_writer(output, output_format)
    options = TextOptions(
        format=input_format, encoding=encoding, text_column=text_column, id_column=id_column
    )
    texts = Texts(source, options, leave_out=output)
    config = find_brat_config(brat_config, source) if chosen == "brat" else ""
    use_gpu(gpu_id)
    with open_runner(n_process, ray, ray_address) as runner:
        nlp = load_pipeline(model)
        nlp.max_length = max_length or nlp.max_length
        # Resolved, so that a link is written through and "." has a name.
        job = ApplyJob(nlp, texts, output.resolve(), chosen, _print_unreadable, spans_key, config)
        totals = job.run(runner)
    for note in (*texts.notes(), *totals.notes):
        print(note)
    if totals.resumed:
        print(f"Resumed: an earlier run had finished {totals.resumed:,} documents.")
    print(
        f"Wrote {totals.mentions:,} mentions from {totals.documents:,} documents "
        f"({totals.words:,} words) to {output}"
    )
    if totals.unreadable:
        print(f"Left out {totals.unreadable:,} that could not be read.", file=sys.stderr)
        raise typer.Exit(_SOME_UNREADABLE)


def _print_unreadable(unreadable: InputError) -> None:
    tqdm.write(f"Cannot read {unreadable}", file=sys.stderr)
