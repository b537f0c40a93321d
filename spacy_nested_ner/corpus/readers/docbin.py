"""spaCy's own DocBin files, with gold in any span group or in doc.ents."""

import zlib

from .. import limits
from ..options import Options
from ..record import SPANS_KEY, Mention, Record
from ..report import Report
from ..source import Source

ENTS = "ents"


def read(source: Source, options: Options, report: Report) -> list[Record]:
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    data = source.data
    try:
        too_large = _unpacks_past_limit(data)
        docs = (
            []
            if too_large
            else list(DocBin(store_user_data=True).from_bytes(data).get_docs(Vocab()))
        )
    except Exception:  # spaCy lets the errors of zlib, msgpack and numpy through
        raise source.at().error(
            "not a whole .spacy file: it is empty, cut off or damaged. "
            "Write it again with DocBin.to_disk."
        ) from None
    if too_large:
        raise source.at().error(
            f"unpacks to more than the limit of {limits.ARCHIVE_BYTES >> 30} GB. "
            "Split it into several files in one folder."
        )
    layers = [{ENTS: doc.ents} if doc.has_annotation("ENT_IOB") else {} for doc in docs]
    layers = [{**ents, **doc.spans} for doc, ents in zip(docs, layers, strict=True)]
    filled = dict.fromkeys(key for groups in layers for key, spans in groups.items() if len(spans))
    order = sorted(filled, key=lambda key: (key != SPANS_KEY, key == ENTS)) or [SPANS_KEY]
    wanted = order if options.layer == "all" else [options.layer or order[0]]
    records = []
    for number, (doc, groups) in enumerate(zip(docs, layers, strict=True), 1):
        place = source.at(detail=f"document {number}")
        mentions = [
            Mention(span.start_char, span.end_char, span.label_, place, layer=key)
            for key in order
            for span in groups.get(key, ())
        ]
        id = str(doc.user_data.get("id", f"{source.path.stem}:{number}"))
        annotated = any(key in groups for key in wanted)
        records.append(
            Record(id, doc.text, mentions, place, layers=order, annotated=annotated, doc=doc)
        )
    return records


def _unpacks_past_limit(data: bytes) -> bool:
    stream, size = zlib.decompressobj(), 0
    for start in range(0, len(data), 2**16):
        size += len(stream.decompress(data[start : start + 2**16]))
        if size > limits.ARCHIVE_BYTES:
            return True
    return False
