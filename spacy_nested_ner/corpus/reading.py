"""From a file, folder or archive to clean Documents. spaCy is needed only for .spacy files."""

from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ..data.document import PARTS, Document, Place
from ..errors import NestedNERError
from ..io.format import Format
from ..io.formats import ANNOTATION_FORMATS, detect
from ..io.options import Options
from ..io.report import Report
from ..io.source import Source
from ..io.walk import is_archive, list_sources, unpack
from .cleaning import choose_annotators, choose_layers, clean
from .splitting import part_named, parts_by_name

_STRAY = "no annotations in a known format"
# By its suffix, a file must hold annotations, must at least be text, or is not even opened.
_ANNOTATIONS = {".pubtator", ".conll", ".iob", ".iob2", ".bio", ".bilou", ".bioes"}
_TEXTS = {".json", ".jsonl", ".tsv", ".xml", ".data"}
_OTHERS = {".md", ".rst", ".html", ".pdf", ".py", ".sh", ".conf", ".cfg", ".yml", ".yaml", ".log"}
# Their layers belong to the project, not to one file.
_PROJECT_FORMATS = ("WebAnno TSV 3", "Label Studio", "Label Studio MIN")


class AnnotationFile(NamedTuple):
    source: Source
    format: Format
    part: str | None
    required: bool  # it cannot be a stray, so it is an error if it holds nothing

    def read(self, options: Options, report: Report) -> list[Document]:
        assert self.format.read
        return self.format.read(self.source, options, report)


def read_documents(path: Path, options: Options, report: Report) -> list[Document]:
    files = _read_input(list_sources(path), options, report)
    if not files:
        raise Place(str(path)).error(
            "holds no annotations in a known format. Pass one of its files to learn why."
        )
    groups: dict[object, list[Document]] = defaultdict(list)
    for name, documents in files:
        groups[name if name in _PROJECT_FORMATS else documents[0].place.file] += documents
    documents = [document for _, documents in files for document in documents]
    choose_layers(list(groups.values()), options)
    gold = clean(choose_annotators(documents, options), options, report)
    if not gold:
        reasons = "; ".join(report.skipped_records)
        raise documents[0].place.error(f"this record and all others were skipped: {reasons}.")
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
    files = _sort_files(loose, options, report, alone=not archives)
    read = _read_files(files, options, report)
    if read and all(file.format.name == "brat" and not file.source.text.strip() for file in files):
        raise _unknown_format(files[0].source)
    return read


def _holds_annotations(sources: list[Source], options: Options) -> bool:
    files = _sort_files(sources, options, Report(), alone=False)
    return any(file.read(options, Report()) for file in files)


def _read_files(
    files: list[AnnotationFile], options: Options, report: Report
) -> list[tuple[str, list[Document]]]:
    """Each file's format and documents. A name that comes in two formats is the same data twice."""
    order = list(ANNOTATION_FORMATS.values())
    read_as: dict[tuple[str | None, str], Format] = {}
    read = {}
    for file in sorted(files, key=lambda file: order.index(file.format)):
        source, format, part, required = file
        if (other := read_as.get((part, source.path.stem), format)) != format:
            reason = f"the same name is read as {other.title} (see --format)"
            report.skipped_files[reason].append(source.at())
            continue
        documents = file.read(options, report)
        name = source.dialect or format.title
        if not documents:
            if required:
                raise _unknown_format(source)
            report.skipped_files[_STRAY].append(source.at())
            continue
        read_as[part, source.path.stem] = format
        read[source.name] = name, documents
        report.formats[name].append(source.at())
        for decoded in source, source.companion:
            if decoded and decoded.encoding_note:
                report.notes[decoded.encoding_note].append(decoded.at())
        for document in documents:
            document.part = document.part or part
    return [read[file.source.name] for file in files if file.source.name in read]


def _sort_files(
    sources: list[Source], options: Options, report: Report, *, alone: bool
) -> list[AnnotationFile]:
    """The files that are no companions or strays. With `alone`, a single file is no stray."""
    asked = ANNOTATION_FORMATS.get(options.format or "")
    if options.format is not None and asked is None:
        raise NestedNERError(
            f"--format is one of {', '.join(ANNOTATION_FORMATS)}, not {options.format!r}."
        )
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
        format = (alone and asked) or _format(source, required, report)
        if format and asked not in (None, format):
            report.skipped_files["not the format given by --format"].append(source.at())
        elif format:
            files.append(AnnotationFile(source, format, None, required))
    parts = parts_by_name([file.source for file in files], lists)
    return [file._replace(part=parts[file.source.name]) for file in files]


def _is_required(source: Source) -> bool:
    named = source.path.stem.lower() in PARTS
    return source.suffix in _ANNOTATIONS or (named and source.suffix in _TEXTS)


def _format(source: Source, required: bool, report: Report) -> Format | None:
    try:
        format = None if source.suffix in _OTHERS and not required else detect(source)
    except NestedNERError:
        if required or source.suffix in _TEXTS:
            raise
        report.skipped_files["not readable as text"].append(source.at())
        return None
    if format is None:
        if required:
            raise _unknown_format(source)
        report.skipped_files[_STRAY].append(source.at())
    return format


def _pair_name(source: Source) -> PurePosixPath:
    return PurePosixPath(str(source.path).lower()).with_suffix("")


def _unknown_format(source: Source) -> NestedNERError:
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
