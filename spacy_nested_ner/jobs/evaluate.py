"""Run any pipeline that writes spans on the raw text of annotated documents, and score it."""

import json
from collections.abc import Callable, Iterable
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

from spacy.language import Language
from tqdm import tqdm

from ..corpus.reading import Data, describe_data, read_documents
from ..data.docs import from_doc, to_doc
from ..data.document import ENTS_KEY, PARTS, SPANS_KEY, Document
from ..data.fingerprints import text_fingerprint
from ..data.fragments import mention_keys
from ..errors import NestedNERError
from ..evaluation.comparison import Comparison
from ..evaluation.metrics import build_report
from ..evaluation.webpage import render_page
from ..files import atomic_write
from ..io.options import Options
from ..io.report import Report
from ..pipeline.loading import Pipeline, find_spans_key, find_training_texts, open_pipeline
from ..pipeline.scorer import partial_annotation_keys

ALL = "all"


class Evaluation(NamedTuple):
    report: dict[str, Any]  # the content of the metrics file
    comparisons: list[Comparison]
    account: Report  # of reading the data
    unseen: list[bool]  # for each comparison: as far as is known, the model has not learned it


class Gold(NamedTuple):
    documents: list[Document]
    source: str
    account: Report


def read_gold(data: Data, options: Options | None = None, part: str | None = None) -> Gold:
    account = Report()
    documents, part = _select_part(read_documents(data, options or Options(), account), part)
    return Gold(documents, describe_data(data) + f" ({part} part)" * (part != ALL), account)


def evaluate(
    model: Pipeline, gold: Gold | Iterable[Document], *, spans_key: str | None = None
) -> Evaluation:
    documents, source, account = (
        gold if isinstance(gold, Gold) else (list(gold), "the data", Report())
    )
    nlp, name = open_pipeline(model)
    spans_key = spans_key or find_spans_key(nlp)
    annotated = _as_trained_on(documents, nlp, spans_key, account)
    if not annotated:
        raise NestedNERError(
            f"There is nothing to evaluate on in {source}: no document is annotated. "
            f"Give each Doc its gold in doc.spans[{SPANS_KEY!r}], with an empty list for none."
        )
    comparisons, known = _predict(nlp, annotated, spans_key), find_training_texts(nlp)
    unseen = [text_fingerprint(document.text) not in known for document in annotated]
    report = build_report(
        comparisons,
        model=name,
        data=source,
        spans_key=spans_key,
        unannotated=len(documents) - len(annotated),
        unseen=list(compress(comparisons, unseen)) if known else None,
    )
    return Evaluation(report, comparisons, account, unseen)


def write_evaluation(evaluation: Evaluation, metrics: Path | None, page: Path | None) -> None:
    write_results(evaluation.report, metrics, partial(render_page, *evaluation[:2]), page)


def write_results(
    report: dict[str, Any], output: Path | None, render: Callable[[], str], page: Path | None
) -> None:
    for path, make in (output, lambda: json.dumps(report, indent=2) + "\n"), (page, render):
        if path:
            with atomic_write(path) as scratch:
                scratch.write_text(make(), encoding="utf-8")


def _select_part(documents: list[Document], wanted: str | None) -> tuple[list[Document], str]:
    """By default a held-out part, so that a whole corpus is not scored on its training data."""
    found = [part for part in PARTS if any(document.part == part for document in documents)]
    part = wanted or next((part for part in ("test", "dev") if part in found), ALL)
    if part not in (*found, ALL):
        raise NestedNERError(
            f"--part {part}: the data has no such part. Choose from: {', '.join([*found, ALL])}."
        )
    return [document for document in documents if part in (ALL, document.part)], part


def _as_trained_on(
    documents: list[Document], nlp: Language, spans_key: str, account: Report
) -> list[Document]:
    """The annotated documents as training would see them: in tokens, with the pipeline's hints."""
    settings: dict[str, Any] = {}
    for config in map(nlp.get_pipe_config, nlp.pipe_names):
        if config.get("spans_key") == spans_key:
            settings |= config
    gold = []
    for number, document in enumerate(documents, 1):
        keys = partial_annotation_keys(
            {} if document.doc is None else settings
        )  # only a Doc has other groups
        doc = to_doc(document, nlp, account.note_split)
        gold.append(from_doc(doc, SPANS_KEY, *keys, place=document.place))
        gold[-1].id = document.id or str(number)
    return [document for document in gold if document.annotated]


def _predict(nlp: Language, gold: list[Document], spans_key: str) -> list[Comparison]:
    """Predict on the text alone, so that no gold token, tag or span reaches the model."""
    comparisons = []
    written: set[str] = set()
    # The tokenizer is called directly, because a user has no flag for nlp.max_length.
    docs = nlp.pipe(nlp.tokenizer(document.text) for document in gold)
    with tqdm(gold, desc="Predicting", unit=" docs", leave=False, disable=None) as progress:
        for document, doc in zip(progress, docs, strict=True):
            written.update(
                mention_keys(doc), [ENTS_KEY] if doc and doc.has_annotation("ENT_IOB") else []
            )
            comparisons.append(Comparison(document, from_doc(doc, spans_key)))
    if spans_key not in written:
        hint = "This command needs a component that writes spans, such as nested_ner."
        if written:
            hint = f"It wrote {', '.join(map(repr, sorted(written)))}: choose one with --spans-key."
        raise NestedNERError(f"The pipeline wrote no spans under {spans_key!r}. {hint}")
    return comparisons
