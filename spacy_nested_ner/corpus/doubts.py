"""Signs that a file was misread, which no single reader can see, or that nobody finished it."""

from collections import defaultdict
from collections.abc import Mapping

from ..data.document import Document
from ..io.offsets import cuts_a_word
from ..io.options import Options
from ..io.report import Report
from ..io.source import Source

# These write a text that nobody has reached just as they write one without entities.
_CANNOT_TELL = ("doccano", "brat", "WebAnno TSV 3", "UIMA CAS", "table of mentions")
_MANY_EMPTY = 0.2
_USUAL_ADVICE = "Check that the export includes the annotations, or choose others with --layer"


def note_doubts(
    gold: list[Document], files: Mapping[str, tuple[str, Source]], options: Options, report: Report
) -> None:
    """`files` has the format and the source of each file's name."""
    by_file: dict[str, list[Document]] = defaultdict(list)
    by_format: dict[str, list[Document]] = defaultdict(list)
    for document in gold:
        by_file[document.place.file].append(document)
        by_format[files[document.place.file][0]].append(document)
    has_mentions = {name for name, each in by_format.items() if any(d.mentions for d in each)}
    for name, documents in by_file.items():
        format, source = files[name]
        cuts = [cuts_a_word(each.text, mention) for each in documents for mention in each.mentions]
        if sum(cuts) * 2 > len(cuts):
            report.warnings[
                "most mentions start or end inside a word. The offsets may count in another way "
                "(see --offsets, such as end-inclusive or utf-16), or the text was changed"
            ].append(source.at())
        elif cuts or (options.empty == "keep" and format in has_mentions):
            continue
        elif len(documents) > 1 or format not in has_mentions:
            advice = source.advice or _USUAL_ADVICE
            report.warnings[f"files that yield no mentions. {advice}"].append(source.at())
        elif format not in _CANNOT_TELL:  # a document a file, and some have no entities
            report.notes["files that yield no mentions (see --empty)"].append(source.at())
    for format in has_mentions.intersection(_CANNOT_TELL) if options.empty == "warn" else ():
        documents = by_format[format]
        if empty := [document.place for document in documents if not document.mentions]:
            is_many = len(empty) >= _MANY_EMPTY * len(documents)
            (report.warnings if is_many else report.notes)[
                "documents with no mentions, which training takes to have no entities. If nobody "
                "has annotated them yet, pass --empty drop"
            ] += empty
