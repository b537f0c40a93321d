"""From a file, folder or archive to clean records. spaCy is needed only for .spacy files."""

from collections import defaultdict
from pathlib import Path

from .choosing import choose_annotators, choose_layers, skip_rejected
from .cleaning import clean
from .formats import read_file, unknown_format
from .gathering import gather
from .options import Options
from .record import Place, Record
from .report import Report

# Their layers belong to the project, not to one file.
_PROJECT_FORMATS = ("WebAnno TSV 3", "Label Studio", "Label Studio MIN")


def read_records(path: Path, options: Options, report: Report) -> list[Record]:
    records: list[Record] = []
    groups: dict[str, list[Record]] = defaultdict(list)
    files = gather(path, options, report)
    for source, format, part, alone in files:
        name, found = read_file(source, format, options, report)
        if not found:
            if alone or source.path.stem.lower() == part:
                raise (
                    unknown_format(source)
                    if format != "spacy"
                    else source.at().error("the file holds no Docs. Write it again.")
                )
            report.skipped_files["no annotations in a known format"].append(source.at())
            continue
        report.formats[name].append(source.at())
        for file in filter(None, (source, source.companion)):
            if file.guessed_encoding:
                report.notes["not UTF-8, read as Windows-1252 (see --encoding)"].append(file.at())
        for record in found:
            record.part = record.part or part
        groups[name if name in _PROJECT_FORMATS else source.name] += found
        records += found
    if not records:
        raise Place(str(path)).error(
            "holds no annotations in a known format. Pass one of its files to learn why."
        )
    if all(file.format == "brat" and not file.source.text.strip() for file in files):
        raise files[0].source.at(1).error("the file is empty. Export the annotations again.")
    skip_rejected(records, options)
    choose_layers(list(groups.values()), options)
    gold = clean(choose_annotators(records, options), options, report)
    if not gold:
        reasons = "; ".join(report.skipped_records)
        raise records[0].place.error(f"this record and all others were skipped: {reasons}.")
    return gold
