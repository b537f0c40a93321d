"""From a file, folder or archive to clean records."""

from pathlib import Path

from .cleaning import clean
from .listing import list_sources
from .options import Options
from .readers import brat, docbin, genia
from .record import Record
from .report import Report
from .splitting import parts_by_name


def read_records(path: Path, options: Options, report: Report) -> list[Record]:
    sources = list_sources(path)
    texts = {s.path.with_suffix(""): s for s in sources if s.suffix == ".txt"}
    readers = {".ann": brat.read, ".xml": genia.read, ".spacy": docbin.read}
    sources = [s for s in sources if s.suffix in readers]
    for source in sources:
        source.companion = texts.get(source.path.with_suffix(""))
    parts = parts_by_name(sources, [])
    records = []
    for source in sources:
        for record in readers[source.suffix](source, options, report):
            record.part = record.part or parts[source.name]
            records.append(record)
    return clean(records, options, report)
