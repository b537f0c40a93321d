"""Any annotated input as Docs: in memory, in one file, or in train, dev and test files."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from spacy.tokens import Doc, DocBin

from .._compat import quick_msgpack
from ..data.docs import to_doc
from ..data.document import Document
from ..errors import NestedNERError, NestedNERWarning
from ..files import whole_file
from ..io.options import Options
from ..io.report import Report
from .reading import read_documents
from .splitting import split


def blank_pipeline(lang: str) -> Language:
    with explain_language(lang):
        return spacy.blank(lang)


@contextmanager
def explain_language(lang: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise NestedNERError(
            f"--lang {lang}: spaCy cannot load this language. Give a code such as en or de, "
            f"or xx for any language. {error}"
        ) from None


def write_docs(outputs: Mapping[Path, Iterable[Doc]]) -> None:
    """Write each path's Docs. If one of the files fails, none appears."""
    with ExitStack() as stack, quick_msgpack():
        for path, docs in outputs.items():
            if path.is_dir():
                raise NestedNERError(f"{path} is a folder. Name a file that ends in .spacy.")
            data = DocBin(docs=docs, store_user_data=True).to_bytes()
            stack.enter_context(whole_file(path)).write_bytes(data)


def read_docs(
    path: Path, nlp: Language, options: Options | None = None
) -> tuple[list[Doc], Report]:
    """The Docs of a file, folder or archive, and the account of reading them.

    Gold is in `doc.spans["sc"]`, which an unannotated Doc lacks, and the id in
    `doc.user_data["id"]`. Only the tokenizer and the vocabulary of `nlp` are used.
    """
    report = Report()
    documents = read_documents(path, options or Options(), report)
    with quick_msgpack():
        return [to_doc(document, nlp, report.note_split) for document in documents], report


def convert(
    input_path: str | os.PathLike[str],
    output_path: str | os.PathLike[str] | None = None,
    *,
    lang: str = "xx",
    **options: Any,
) -> list[Doc]:
    """Read annotations as Docs and, with `output_path`, also write them to a .spacy file.

    `options` are the flags of `nested-ner convert`. If anything was skipped, adjusted or
    dropped, a NestedNERWarning gives the account. Bad input raises NestedNERError.
    """
    output = None if output_path is None else Path(output_path)
    docs, report = convert_file(Path(input_path), output, lang, Options(**options))
    if not report.is_lossless:
        warnings.warn(report.describe(), NestedNERWarning, stacklevel=2)
    return docs


def convert_file(
    path: Path, output: Path | None, lang: str, options: Options
) -> tuple[list[Doc], Report]:
    if output and (output.suffix != ".spacy" or output.is_dir()):
        raise NestedNERError(f"{output}: the output must be a file whose name ends in .spacy.")
    if output and output.resolve() == path.resolve():
        raise NestedNERError(f"{output}: the output would replace the input. Name another file.")
    docs, report = read_docs(path, blank_pipeline(lang), options)
    if output:
        write_docs({output: docs})
    return docs, report


def prepare(
    path: Path, folder: Path, lang: str, seed: int, options: Options
) -> tuple[dict[str, list[Document]], Report]:
    """Write train.spacy, dev.spacy and test.spacy into `folder`."""
    nlp, report = blank_pipeline(lang), Report()
    parts = split(read_documents(path, options, report), seed, str(path))
    write_parts(parts, folder, nlp, report)
    return parts, report


def write_parts(
    parts: Mapping[str, list[Document]], folder: Path, nlp: Language, report: Report
) -> None:
    outputs = {(folder / f"{part}.spacy"): documents for part, documents in parts.items()}
    inputs = {Path(place.file).resolve() for places in report.formats.values() for place in places}
    for output in outputs:
        if output.resolve() in inputs:
            raise NestedNERError(
                f"{output}: the output would replace this input file. "
                f"Move your files out of {folder}, or name another folder for the output."
            )
    write_docs(
        {
            output: (to_doc(document, nlp, report.note_split) for document in documents)
            for output, documents in outputs.items()
        }
    )
