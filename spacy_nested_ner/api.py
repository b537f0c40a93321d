"""The functions for scripts and notebooks. Each takes Docs or a path where it takes annotations.

Their other keywords are the reading flags of `nested-ner convert`.
"""

import os
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from spacy.language import Language
from spacy.tokens import Doc

from ._compat import quick_msgpack
from .corpus.checks import run as checking
from .corpus.reading import Data, describe_data, read_documents
from .corpus.splitting import split
from .data.document import Document
from .errors import NestedNERError, NestedNERWarning
from .io.options import Options
from .io.report import Report
from .io.texts import read_texts
from .jobs import compare as comparing
from .jobs import evaluate as evaluating
from .jobs import suggest as suggesting
from .jobs.train import find_config, train_on
from .pipeline.loading import Pipeline, load_pipeline, open_pipeline
from .training.recipe import Recipe

PathLike = str | os.PathLike[str]


def train(
    docs: Data,
    lang: str = "en",
    *,
    dev: Data | None = None,
    config: PathLike = "default",
    output: PathLike | None = None,
    epochs: float = 0,
    seed: int = 0,
    terms: PathLike = "",
    base: PathLike = "",
    tagger: PathLike = "",
    vectors: PathLike = "",
    transformer: PathLike = "",
    tokenizer: Literal["fitted", "stock"] = "fitted",
    overrides: dict[str, Any] | None = None,
    gpu_id: int = -1,
    **options: Any,
) -> Language:
    """Train and calibrate a pipeline, as the project does.

    Without `dev` or a dev part, a tenth of the documents is held out for it. A test part is left
    alone. `output` is a folder that keeps the model, and from which a broken run resumes.
    """
    account, flags = Report(), Options.from_keywords(options)
    documents = read_documents(docs, flags, account)
    if dev is not None:
        documents = [each for each in documents if each.part != "dev"]
        given = read_documents(dev, flags, account)
        for document in [each for each in given if each.part == "dev"] or given:
            document.part = "dev"
            documents.append(document)
    parts = split(documents, 0, describe_data(docs), wanted=["dev"])
    _warn_of_losses(account)
    recipe = Recipe(
        find_config(os.fspath(config)), Path(), Path(), "", lang, os.fspath(tagger),
        os.fspath(vectors), os.fspath(transformer), epochs, seed, tokenizer, overrides or {},
        os.fspath(base), gpu_id, os.fspath(terms),
    )  # fmt: skip
    with tempfile.TemporaryDirectory() as scratch, quick_msgpack():
        return load_pipeline(str(train_on(parts, recipe, Path(output or scratch), print)))


def evaluate(
    nlp: Pipeline,
    docs: Data,
    *,
    spans_key: str | None = None,
    part: str | None = None,
    html: PathLike | None = None,
    **options: Any,
) -> dict[str, Any]:
    """The content of the metrics file. `html` is a path for the error page."""
    gold = evaluating.read_gold(docs, Options.from_keywords(options), part)
    _warn_of_losses(gold.account)
    evaluation = evaluating.evaluate(nlp, gold, spans_key=spans_key)
    evaluating.write_evaluation(evaluation, None, Path(html) if html else None)
    return evaluation.report


def compare(
    a: Pipeline,
    b: Pipeline,
    docs: Data,
    *,
    spans_key: str | None = None,
    part: str | None = None,
    html: PathLike | None = None,
    **options: Any,
) -> dict[str, Any]:
    """The content of the file that `nested-ner compare --output` writes."""
    gold = evaluating.read_gold(docs, Options.from_keywords(options), part)
    _warn_of_losses(gold.account)
    contest = comparing.compare(a, b, gold, spans_key=spans_key)
    comparing.write_contest(contest, None, Path(html) if html else None)
    return contest.report


def check(
    docs: Data,
    dev: Data | None = None,
    test: Data | None = None,
    *,
    lang: str = "xx",
    **options: Any,
) -> checking.Check:
    """The result prints as the command's report, and has its `counts` and `findings`."""
    return checking.check(docs, dev, test, lang=lang, options=Options.from_keywords(options))


def suggest(
    nlp: Pipeline,
    pool: PathLike | Iterable[str | Doc],
    n: int = 50,
    *,
    exclude: Data | None = None,
) -> list[Doc]:
    """The texts most worth annotating, best first, with the model's mentions and their ids."""
    if isinstance(pool, str | os.PathLike):
        texts: Iterable[Document] = read_texts(pool)
    else:
        texts = (_as_document(number, each) for number, each in enumerate(pool, 1))
    done = [] if exclude is None else read_documents(exclude, Options(), Report())
    chosen = suggesting.suggest(open_pipeline(nlp)[0], texts, n, done).documents
    for document in chosen:
        document.doc.user_data["id"] = document.id
    return [document.doc for document in chosen]


def _as_document(number: int, text: str | Doc) -> Document:
    if isinstance(text, Doc):
        return Document(str(text.user_data.get("id", number)), text.text)
    if not isinstance(text, str):
        raise NestedNERError(f"Text {number} of the pool is {text!r:.60}. Give strings or Docs.")
    return Document(str(number), text)


def _warn_of_losses(account: Report) -> None:
    if account.dropped or account.skipped_records or account.warnings:
        warnings.warn(account.describe(), NestedNERWarning, stacklevel=3)
