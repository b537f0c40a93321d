"""One file for each format, with its detection, its readers and its writer."""

from pathlib import Path

from ...errors import NestedNERError
from ..format import Format
from ..source import Source
from . import (
    brat,
    columns,
    delimited,
    docbin,
    genia,
    json_file,
    parquet,
    plain_text,
    pubtator,
    three_lines,
    webanno,
    workbook,
)

# Where a folder has one document's annotations in several formats, the earliest here is read.
FORMATS = (
    brat.FORMAT,
    webanno.FORMAT,
    genia.FORMAT,
    pubtator.FORMAT,
    *json_file.FORMATS,
    three_lines.FORMAT,
    columns.FORMAT,
    *plain_text.FORMATS,
    *delimited.FORMATS,
    workbook.FORMAT,
    parquet.FORMAT,
    docbin.FORMAT,
)
ANNOTATION_FORMATS = {each.name: each for each in FORMATS if each.read}
TEXT_FORMATS = {each.name: each for each in FORMATS if each.stream}
WRITERS = {each.name: each.writer for each in FORMATS if each.writer}


def detect(source: Source) -> Format | None:
    """The format of a file's annotations."""
    formats = ANNOTATION_FORMATS.values()
    by_suffix = next((f for f in formats if not f.matches and source.suffix in f.suffixes), None)
    return by_suffix or next((f for f in formats if f.matches and f.matches(source)), None)


def choose_writer(output: Path, name: str | None) -> str:
    """A key of WRITERS, once it is clear that a run's last step can write `output`."""
    name = name or output.suffix.lower().removeprefix(".")
    if (writer := WRITERS.get(name)) is None:
        raise NestedNERError(
            f"Cannot tell how to write {output}. End its name in one of "
            f"{', '.join('.' + known for known in WRITERS)}, or give one as --output-format."
        )
    if writer.check:
        writer.check()
    if writer.is_folder:
        if output.exists() and (not output.is_dir() or any(output.iterdir())):
            raise NestedNERError(
                f"{output} exists and may hold corrections, so it is not replaced. "
                "Name a new folder."
            )
    elif output.exists() and not output.is_file():
        raise NestedNERError(f"{output} is a folder or a device. Name a file to write.")
    return name
