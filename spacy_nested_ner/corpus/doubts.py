"""Signs that a file was misread, which no single reader can see, or that nobody finished it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby

from ..data.document import Document
from ..io.offsets import cuts_a_word
from ..io.options import Options
from ..io.report import Report
from ..io.source import Source

# These write a text that nobody has reached just as they write one without entities.
_CANNOT_TELL = ("doccano", "brat", "WebAnno TSV 3", "UIMA CAS", "table of mentions")
_MANY_EMPTY, _SOME_EMPTY = 0.2, 0.05
_LONG_RUN, _MANY_MENTIONS = 5, 5
UNREACHED = (
    "If nobody has reached them yet, training learns from them to find nothing: pass --empty "
    "unannotated or --empty drop. If they have no entities, pass --empty negative. In the project, "
    "write --vars.convert_options empty=drop"
)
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
        elif cuts or (options.empty != "warn" and format in has_mentions):
            continue
        elif len(documents) > 1 or format not in has_mentions:
            advice = source.advice or _USUAL_ADVICE
            report.warnings[f"files that yield no mentions. {advice}"].append(source.at())
        elif format not in _CANNOT_TELL:  # a document a file, and some have no entities
            report.notes["files that yield no mentions (see --empty)"].append(source.at())
    for format in sorted(has_mentions):
        documents = by_format[format]
        if not (empty := [each.place for each in documents if is_doubtful(each)]):
            continue
        is_many = len(empty) >= _MANY_EMPTY * len(documents)
        if look_unreached(documents) or (is_many and format in _CANNOT_TELL):
            report.warnings[f"documents with no mentions, which look unreached. {UNREACHED}"] += (
                empty
            )
        elif format in _CANNOT_TELL:
            report.notes["documents taken to have no entities (see --empty)"] += empty


def is_doubtful(document: Document) -> bool:
    return document.annotated and not (document.mentions or document.is_negative)


def look_unreached(documents: Sequence[Document]) -> bool:
    """Whether the documents with no mentions come in one run, or are too long to have none."""
    empty = [document for document in documents if is_doubtful(document)]
    marked = [document for document in documents if document.mentions]
    if not marked or len(empty) < max(2, _SOME_EMPTY * len(documents)):
        return False
    run = max(len(list(run)) for is_empty, run in groupby(documents, is_doubtful) if is_empty)
    rate = sum(len(each.mentions) for each in marked) / sum(len(each.text) for each in marked)
    expected = rate * sum(len(each.text) for each in empty) / len(empty)
    return run >= max(_LONG_RUN, 0.75 * len(empty)) or expected >= _MANY_MENTIONS
