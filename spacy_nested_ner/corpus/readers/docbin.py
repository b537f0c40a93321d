"""spaCy's own DocBin files, with gold in any span group or in doc.ents."""

import zlib
from itertools import chain
from typing import Any

from ...data.document import ENTS_KEY, ID_KEY, INCORRECT_KEY, SPANS_KEY, UNANNOTATED_KEY, Document
from .. import limits
from ..options import Options
from ..report import Report
from ..source import Source

# The component reads these groups as hints about the gold. They are carried over as they are.
_NOT_GOLD = (UNANNOTATED_KEY, INCORRECT_KEY)


def read(source: Source, options: Options, report: Report) -> list[Document]:
    from ...data.docs import from_doc, mentions_under, spans_under

    docs = _load(source)
    filled = (key for doc in docs for key in (ENTS_KEY, *doc.spans) if spans_under(key, doc))
    gold = [key for key in dict.fromkeys(filled) if key not in _NOT_GOLD]
    order = sorted(gold, key=lambda key: (key != SPANS_KEY, key == ENTS_KEY)) or [SPANS_KEY]
    if not options.layer and order[0] != SPANS_KEY:
        origin = "doc.ents" if order[0] == ENTS_KEY else f"doc.spans[{order[0]!r}]"
        report.notes[f"gold taken from {origin} (see --layer)"].append(source.at())
    wanted = order if options.layer == "all" else [options.layer or order[0]]
    documents = []
    for number, doc in enumerate(docs, 1):
        id = doc.user_data.get(ID_KEY)
        place = source.at(detail=f"document {number}" + ("" if id is None else f" ({id})"))
        document = from_doc(doc, order[0], place=place)
        document.id = f"{source.path.stem}:{number}" if id is None else str(id)
        document.annotated = any(spans_under(key, doc) is not None for key in wanted)
        document.layers = order
        others = [mentions_under(key, doc, document.text, place) for key in order[1:]]
        for key, mentions in zip(order, [document.mentions, *others], strict=True):
            for mention in mentions:
                mention.layer = key
        document.mentions += chain.from_iterable(others)
        documents.append(document)
    return documents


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
