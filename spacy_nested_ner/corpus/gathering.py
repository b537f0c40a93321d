"""Sort the files of an input into annotations, their companions and strays."""

from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ..errors import NestedNERError
from .formats import FORMATS, detect
from .listing import is_archive, list_sources, unpack
from .options import Options
from .record import PARTS
from .report import Report
from .source import Source
from .splitting import part_named, parts_by_name


class AnnotationFile(NamedTuple):
    source: Source
    format: str
    part: str | None
    alone: bool  # the user named this very file


def gather(path: Path, options: Options, report: Report) -> list[AnnotationFile]:
    if options.format not in (None, *FORMATS):
        raise NestedNERError(f"--format is one of {', '.join(FORMATS)}, not {options.format!r}.")
    sources = _open_archives(list_sources(path), options)
    for source in sources:
        source.encoding = options.encoding
    lists = [s for s in sources if s.suffix == ".ids" and part_named(s.path.stem)]
    texts = {_pair_name(source): source for source in sources if source.suffix == ".txt"}
    for source in sources:
        if source.suffix == ".ann":
            source.companion = texts.get(_pair_name(source))
    taken = {s.companion.name for s in sources if s.companion} | {s.name for s in lists}
    sources = [source for source in sources if source.name not in taken]
    alone = len(sources) == 1
    formats = {}
    for source in sources:
        if alone and options.format:
            format: str | None = options.format
        elif is_archive(source):
            format = None
        else:
            format = detect(
                source,
                alone=alone,
                expected=source.path.stem.lower() in PARTS and source.suffix in _DATA,
            )
        if format is None:
            report.skipped_files["no annotations in a known format"].append(source.at())
        elif options.format not in (None, format):
            report.skipped_files["not the format given by --format"].append(source.at())
        else:
            formats[source.name] = format
    sources = _one_format_each([s for s in sources if s.name in formats], formats, report)
    parts = parts_by_name(sources, lists)
    return [AnnotationFile(s, formats[s.name], parts[s.name], alone) for s in sources]


_DATA = (".json", ".tsv", ".xml", ".data")


def _open_archives(sources: list[Source], options: Options) -> list[Source]:
    """Archives inside the input, one level deep. Beside annotations they are only backups."""
    if not any(map(is_archive, sources)):
        return sources
    loose = [source for source in sources if not is_archive(source)]
    if any(detect(s, alone=False, expected=False) not in (None, "json") for s in loose) or any(
        source.suffix == ".jsonl" for source in loose
    ):
        return sources
    return loose + [
        member for source in filter(is_archive, sources) for member in unpack(source, source.path)
    ]


def _pair_name(source: Source) -> PurePosixPath:
    return PurePosixPath(str(source.path).lower()).with_suffix("")


def _one_format_each(
    sources: list[Source], formats: dict[str, str], report: Report
) -> list[Source]:
    """A name that comes in two formats is the same data twice."""
    order = list(FORMATS)
    best: dict[str, int] = {}
    for source in sources:
        rank = order.index(formats[source.name])
        best[source.path.stem] = min(rank, best.get(source.path.stem, rank))
    chosen = []
    for source in sources:
        format = order[best[source.path.stem]]
        if formats[source.name] == format:
            chosen.append(source)
        else:
            reason = f"the same name is read as {FORMATS[format]} (see --format)"
            report.skipped_files[reason].append(source.at())
    return chosen
