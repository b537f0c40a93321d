"""spaCy's own DocBin files, with gold in any span group or in doc.ents."""

import zlib
from typing import Any

from ...data.document import SPANS_KEY, Mention, Record
from .. import limits
from ..options import Options
from ..report import Report
from ..source import Source

ENTS = "ents"
# The component reads these groups as hints about the gold. They are carried over as they are.
_NOT_GOLD = ("unannotated", "incorrect")


def read(source: Source, options: Options, report: Report) -> list[Record]:
    docs = _load(source)
    layers = [{ENTS: doc.ents} if doc.has_annotation("ENT_IOB") else {} for doc in docs]
    layers = [{**ents, **doc.spans} for doc, ents in zip(docs, layers, strict=True)]
    filled = dict.fromkeys(key for groups in layers for key, spans in groups.items() if len(spans))
    gold = [key for key in filled if key not in _NOT_GOLD]
    order = sorted(gold, key=lambda key: (key != SPANS_KEY, key == ENTS)) or [SPANS_KEY]
    if not options.layer and order[0] != SPANS_KEY:
        origin = "doc.ents" if order[0] == ENTS else f"doc.spans[{order[0]!r}]"
        report.notes[f"gold taken from {origin} (see --layer)"].append(source.at())
    wanted = order if options.layer == "all" else [options.layer or order[0]]
    records = []
    for number, (doc, groups) in enumerate(zip(docs, layers, strict=True), 1):
        id = doc.user_data.get("id")
        place = source.at(detail=f"document {number}" + ("" if id is None else f" ({id})"))
        mentions = [
            Mention(span.start_char, span.end_char, span.label_, place, layer=key)
            for key in order
            for span in groups.get(key, ())
        ]
        id = f"{source.path.stem}:{number}" if id is None else str(id)
        annotated = any(key in groups for key in wanted)
        records.append(
            Record(id, doc.text, mentions, place, layers=order, annotated=annotated, doc=doc)
        )
    return records


def _load(source: Source) -> list[Any]:
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    from ..._compat import quick_msgpack

    data = source.data
    try:
        if not _unpacks_past_limit(data):
            with quick_msgpack():
                return list(DocBin().from_bytes(data).get_docs(Vocab()))
    except Exception:  # spaCy lets the errors of zlib, msgpack and numpy through
        raise source.at().error(
            "not a whole .spacy file: it is empty, cut off or damaged. "
            "Write it again with DocBin.to_disk."
        ) from None
    raise source.at().error(
        f"unpacks to more than the limit of {limits.ARCHIVE_BYTES >> 30} GB. "
        "Split it into several files in one folder."
    )


def _unpacks_past_limit(data: bytes) -> bool:
    stream, size = zlib.decompressobj(), 0
    for start in range(0, len(data), 2**16):
        size += len(stream.decompress(data[start : start + 2**16]))
        if size > limits.ARCHIVE_BYTES:
            return True
    return False
