"""Which reader a file goes to."""

from ..data.document import Document
from ..errors import NestedNERError
from .options import Options
from .readers import brat, columns, docbin, genia, json_file, pubtator, three_lines, webanno
from .report import Report
from .source import Source

# By the value of --format, with the name to print. Where a folder has one document in several
# formats, the earliest here is read.
FORMATS = {
    "brat": "brat",
    "webanno": "WebAnno TSV 3",
    "genia": "GENIA XML",
    "pubtator": "PubTator",
    "json": "JSON",
    "three-lines": "three lines per sentence",
    "columns": "tag columns",
    "spacy": ".spacy",
}
_READERS = {
    "brat": brat.read,
    "webanno": webanno.read,
    "genia": genia.read,
    "pubtator": pubtator.read,
    "three-lines": three_lines.read,
    "columns": columns.read,
    "spacy": docbin.read,
}
_TESTS = {
    "webanno": webanno.matches,
    "pubtator": pubtator.matches,
    "genia": genia.matches,
    "json": json_file.matches,
    "columns": columns.matches,
    "three-lines": three_lines.matches,
}
_BY_SUFFIX = {".ann": "brat", ".spacy": "spacy"}


def detect(source: Source) -> str | None:
    if source.suffix in _BY_SUFFIX:
        return _BY_SUFFIX[source.suffix]
    return next((name for name, test in _TESTS.items() if test(source)), None)


def unknown_format(source: Source) -> NestedNERError:
    if source.suffix == ".spacy":
        return source.at().error("the file holds no Docs. Write it again.")
    if not source.text.strip():
        return source.at(1).error("the file is empty. Export the annotations again.")
    cure = "If it is not cut off, export it as"
    if source.suffix == ".txt":
        cure = f"If it is a brat text, {source.path.stem}.ann is missing. Otherwise export it as"
    return source.at(1).error(
        f"no annotations in a known format. {cure} brat, WebAnno TSV 3, PubTator, GENIA XML, "
        "JSON with a text or tokens and their spans, tag columns or .spacy."
    )


def read_file(
    source: Source, format: str, options: Options, report: Report
) -> tuple[str, list[Document]]:
    """The format's name and the file's records."""
    if format == "json":
        return json_file.read(source, options, report)
    return FORMATS[format], _READERS[format](source, options, report)
