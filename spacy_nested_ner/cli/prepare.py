from pathlib import Path

from ..corpus.docs import blank_pipeline, make_doc, write_docs
from ..corpus.options import Options
from ..corpus.reading import read_records
from ..corpus.report import Report
from ..corpus.splitting import split


def main(input_path: Path, output_dir: Path, lang: str = "xx", seed: int = 0) -> None:
    """Convert annotations to train.spacy, dev.spacy and test.spacy."""
    report = Report()
    parts = split(read_records(input_path, Options(), report), seed, str(input_path))
    nlp = blank_pipeline(lang)
    write_docs(
        {
            output_dir / f"{part}.spacy": (make_doc(record, nlp, report) for record in records)
            for part, records in parts.items()
        }
    )
    print(report.describe())
    for part, records in parts.items():
        print(part, len(records), sum(len(record.mentions) for record in records))
