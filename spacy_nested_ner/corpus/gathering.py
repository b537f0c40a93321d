"""Sort the files of an input into annotations, their companions and strays."""

from pathlib import PurePosixPath
from typing import NamedTuple

from ..data.document import PARTS
from ..errors import NestedNERError
from .formats import FORMATS, detect, unknown_format
from .options import Options
from .report import Report
from .source import Source
from .splitting import part_named, parts_by_name

STRAY = "no annotations in a known format"
# By its suffix, a file must hold annotations, must at least be text, or is not even opened.
_ANNOTATIONS = {".pubtator", ".conll", ".iob", ".iob2", ".bio", ".bilou", ".bioes"}
_TEXTS = {".json", ".jsonl", ".tsv", ".xml", ".data"}
_OTHERS = {".md", ".rst", ".html", ".pdf", ".py", ".sh", ".conf", ".cfg", ".yml", ".yaml", ".log"}


class AnnotationFile(NamedTuple):
    source: Source
    format: str
    part: str | None
    required: bool  # it cannot be a stray, so it is an error if it holds nothing


def gather(
    sources: list[Source], options: Options, report: Report, *, alone: bool
) -> list[AnnotationFile]:
    """With `alone`, nothing else is in the input, so a single file cannot be a stray."""
    if options.format not in (None, *FORMATS):
        raise NestedNERError(f"--format is one of {', '.join(FORMATS)}, not {options.format!r}.")
    texts = {_pair_name(source): source for source in sources if source.suffix == ".txt"}
    for source in sources:
        source.encoding = options.encoding
        if source.suffix == ".ann":
            source.companion = texts.get(_pair_name(source))
    lists = [s for s in sources if s.suffix == ".ids" and part_named(s.path.stem)]
    taken = {s.companion.name for s in sources if s.companion} | {s.name for s in lists}
    sources = [source for source in sources if source.name not in taken]
    alone = alone and len(sources) == 1
    files = []
    for source in sources:
        required = alone or _is_required(source)
        format = (alone and options.format) or _format(source, required, report)
        if format and options.format not in (None, format):
            report.skipped_files["not the format given by --format"].append(source.at())
        elif format:
            files.append(AnnotationFile(source, format, None, required))
    parts = parts_by_name([file.source for file in files], lists)
    return [file._replace(part=parts[file.source.name]) for file in files]


def _is_required(source: Source) -> bool:
    named = source.path.stem.lower() in PARTS
    return source.suffix in _ANNOTATIONS or (named and source.suffix in _TEXTS)


def _format(source: Source, required: bool, report: Report) -> str | None:
    try:
        format = None if source.suffix in _OTHERS and not required else detect(source)
    except NestedNERError:
        if required or source.suffix in _TEXTS:
            raise
        report.skipped_files["not readable as text"].append(source.at())
        return None
    if format is None:
        if required:
            raise unknown_format(source)
        report.skipped_files[STRAY].append(source.at())
    return format


def _pair_name(source: Source) -> PurePosixPath:
    return PurePosixPath(str(source.path).lower()).with_suffix("")
