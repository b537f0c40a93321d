import json
from pathlib import Path
from typing import Annotated

import spacy
import typer

from ..batch.pipelines import load_pipeline
from ..corpus.docs import make_doc
from ..corpus.options import Options
from ..corpus.reading import read_records
from ..corpus.report import Report
from ..errors import NestedNERError
from ..evaluation.parts import ALL, select_part
from ..evaluation.run import evaluate
from ..evaluation.tables import format_report
from ..files import whole_file


def main(
    model: Annotated[str, typer.Argument(help="A pipeline that writes spans: a folder or a name.")],
    data: Annotated[Path, typer.Argument(help="Gold annotations, in any format of `convert`.")],
    output: Annotated[Path | None, typer.Option(help="Write the figures here, as JSON.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write a page of the errors here.")] = None,
    spans_key: Annotated[
        str | None,
        typer.Option(help="The span group that the pipeline writes. Default: its component's."),
    ] = None,
    part: Annotated[
        str | None,
        typer.Option(help="train, dev, test or all. Default: test, else dev, else all."),
    ] = None,
    gpu_id: Annotated[int, typer.Option(help="The GPU to use, or -1 for the CPU.")] = -1,
) -> None:
    """Score a pipeline on annotated data, overall and by label, depth, nesting and length."""
    _check_targets([path for path in (output, html) if path], data)
    if gpu_id >= 0:
        try:
            spacy.require_gpu(gpu_id)
        except (ValueError, RuntimeError) as error:
            raise NestedNERError(f"--gpu-id {gpu_id}: {error}. Use -1 for the CPU.") from error
    account = Report()
    records, part = select_part(read_records(data, Options(), account), part)
    nlp = load_pipeline(model)
    docs = [make_doc(record, nlp, account) for record in records]
    print(account.describe())
    # The readers have bounded the length already, and a user has no flag for spaCy's limit.
    nlp.max_length = max([nlp.max_length, *(len(record.text) for record in records)])
    name = str(data) if part == ALL else f"{data} ({part} part)"
    evaluation = evaluate(nlp, docs, model=model, data=name, spans_key=spans_key)

    print(f"\nScores of {model} on {name}\n{format_report(evaluation.report)}")
    for note in evaluation.report["notes"]:
        print(f"\nWarning: {note}")
    if output:
        _write(output, json.dumps(evaluation.report, indent=2) + "\n")
    if html:
        _write(html, evaluation.to_html())


def _check_targets(targets: list[Path], data: Path) -> None:
    taken = {data.resolve()}
    for path in targets:
        if path.is_dir() or path.resolve() in taken:
            raise NestedNERError(
                f"{path} is a folder, the data or the other output. Name a file of its own."
            )
        taken.add(path.resolve())


def _write(path: Path, text: str) -> None:
    with whole_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
    print(f"Wrote {path}")
