"""An evaluation from the names that a user gives: load the pipeline and read the data."""

from collections.abc import Sequence
from pathlib import Path

import spacy

from ..corpus.options import Options
from ..corpus.reading import read_records
from ..corpus.report import Report
from ..data.docs import to_doc
from ..data.document import PARTS, Document
from ..errors import NestedNERError
from ..pipeline.loading import load_pipeline
from .run import Evaluation, evaluate

ALL = "all"


def evaluate_files(
    model: str,
    data: Path,
    options: Options,
    *,
    part: str | None,
    spans_key: str | None,
    gpu_id: int,
) -> tuple[Evaluation, Report]:
    """The evaluation, and the account of reading the data."""
    if gpu_id >= 0:
        try:
            spacy.require_gpu(gpu_id)
        except (ValueError, RuntimeError) as error:
            raise NestedNERError(f"--gpu-id {gpu_id}: {error}. Use -1 for the CPU.") from error
    account = Report()
    records, part = _select_part(read_records(data, options, account), part)
    nlp = load_pipeline(model)
    # The readers have bounded the length already, and a user has no flag for spaCy's limit.
    nlp.max_length = max([nlp.max_length, *(len(record.text) for record in records)])
    docs = [to_doc(record, nlp, account.note_split) for record in records]
    name = str(data) if part == ALL else f"{data} ({part} part)"
    return evaluate(nlp, docs, model=model, data=name, spans_key=spans_key), account


def _select_part(records: Sequence[Document], wanted: str | None) -> tuple[list[Document], str]:
    """By default a held-out part, so that a whole corpus is not scored on its training data."""
    found = [part for part in PARTS if any(record.part == part for record in records)]
    part = wanted or next((part for part in ("test", "dev") if part in found), ALL)
    if part not in (*found, ALL):
        raise NestedNERError(
            f"--part {part}: the data has no such part. Choose from: {', '.join([*found, ALL])}."
        )
    return [record for record in records if part in (ALL, record.part)], part
