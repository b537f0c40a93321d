"""From a file, folder or archive to clean records. spaCy is needed only for .spacy files."""

from collections import defaultdict
from pathlib import Path

from ..data.document import Document, Place
from .choosing import choose_annotators, choose_layers, skip_rejected
from .cleaning import clean
from .formats import FORMATS, read_file, unknown_format
from .gathering import STRAY, AnnotationFile, gather
from .listing import is_archive, list_sources, unpack
from .options import Options
from .report import Report
from .source import Source
from .splitting import part_named

# Their layers belong to the project, not to one file.
_PROJECT_FORMATS = ("WebAnno TSV 3", "Label Studio", "Label Studio MIN")


def read_records(path: Path, options: Options, report: Report) -> list[Document]:
    files = _read_input(list_sources(path), options, report)
    if not files:
        raise Place(str(path)).error(
            "holds no annotations in a known format. Pass one of its files to learn why."
        )
    groups: dict[object, list[Document]] = defaultdict(list)
    for name, records in files:
        groups[name if name in _PROJECT_FORMATS else records[0].place.file] += records
    records = [record for _, records in files for record in records]
    skip_rejected(records, options)
    choose_layers(list(groups.values()), options)
    gold = clean(choose_annotators(records, options), options, report)
    if not gold:
        reasons = "; ".join(report.skipped_records)
        raise records[0].place.error(f"this record and all others were skipped: {reasons}.")
    return gold


def _read_input(
    sources: list[Source], options: Options, report: Report
) -> list[tuple[str, list[Document]]]:
    """Archives inside the input count if they are a part, or all there is. Others are backups."""
    archives = list(filter(is_archive, sources))
    loose = [source for source in sources if not is_archive(source)]
    if archives and not _holds_annotations(loose, options):
        loose += unpack(archives)
    elif archives:
        loose += unpack([source for source in archives if part_named(source.path.name)])
        for source in archives:
            if not part_named(source.path.name):
                report.skipped_files["an archive beside the annotations"].append(source.at())
    files = gather(loose, options, report, alone=not archives)
    read = _read_files(files, options, report)
    if read and all(file.format == "brat" and not file.source.text.strip() for file in files):
        raise unknown_format(files[0].source)
    return read


def _holds_annotations(sources: list[Source], options: Options) -> bool:
    files = gather(sources, options, Report(), alone=False)
    return any(read_file(file.source, file.format, options, Report())[1] for file in files)


def _read_files(
    files: list[AnnotationFile], options: Options, report: Report
) -> list[tuple[str, list[Document]]]:
    """Each file's format and records. A name that comes in two formats is the same data twice."""
    order = list(FORMATS)
    read_as: dict[tuple[str | None, str], str] = {}
    read = {}
    for source, format, part, required in sorted(files, key=lambda file: order.index(file.format)):
        if (other := read_as.get((part, source.path.stem), format)) != format:
            reason = f"the same name is read as {FORMATS[other]} (see --format)"
            report.skipped_files[reason].append(source.at())
            continue
        name, records = read_file(source, format, options, report)
        if not records:
            if required:
                raise unknown_format(source)
            report.skipped_files[STRAY].append(source.at())
            continue
        read_as[part, source.path.stem] = format
        read[source.name] = name, records
        report.formats[name].append(source.at())
        for file in filter(None, (source, source.companion)):
            if file.guessed_encoding:
                report.notes["not UTF-8, read as Windows-1252 (see --encoding)"].append(file.at())
        for record in records:
            record.part = record.part or part
    return [read[file.source.name] for file in files if file.source.name in read]
