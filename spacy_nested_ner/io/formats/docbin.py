"""spaCy's own DocBin files, with gold in any span group or in doc.ents.

spaCy is imported only when such a file is met.
"""

import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from itertools import chain, compress
from pathlib import Path
from typing import Any

from ..._compat import quick_msgpack
from ...data.document import (
    ENTS_KEY,
    ID_KEY,
    NOWHERE,
    PARTIAL_ANNOTATION_KEYS,
    SPANS_KEY,
    Document,
    Place,
)
from .. import limits
from ..format import Format, Setup, Stream, Writer
from ..options import Options, TextOptions
from ..report import Report
from ..source import Source

# A file's 13 attributes a token, 8 bytes each, are one byte string, of which srsly reads 2 GiB.
MAX_WORDS = (2**31 - 1) // (8 * 13)
# From the specification of msgpack. The first three are followed by a 32-bit size.
_BYTES, _ARRAY, _MAP, _EMPTY_MAP = b"\xc6", b"\xdd", b"\xdf", b"\x80"


def read(source: Source, options: Options, report: Report) -> list[Document]:
    return read_docs(_load(source), source, options, report)


def read_docs(docs: list[Any], source: Source, options: Options, report: Report) -> list[Document]:
    from ...data.docs import from_doc, mentions_under, spans_under
    from ...data.fragments import mention_keys, read_fragments

    filled = (
        key
        for doc in docs
        for key in (ENTS_KEY, *mention_keys(doc))
        if spans_under(key, doc) or read_fragments(doc, key)
    )
    gold = [key for key in dict.fromkeys(filled) if key not in PARTIAL_ANNOTATION_KEYS]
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
        document.layers, document.record = order, doc.user_data
        others = [mentions_under(key, doc, document.text, place) for key in order[1:]]
        for key, mentions in zip(order, [document.mentions, *others], strict=True):
            for mention in mentions:
                mention.layer = key
        document.mentions += chain.from_iterable(others)
        documents.append(document)
    return documents


def _load(source: Source) -> list[Any]:
    from spacy.vocab import Vocab

    data = source.data
    with _explaining_damage(source.at()), quick_msgpack():
        if not _unpacks_past_limit(data):
            return list(parse_docbin(data, source.at()).get_docs(Vocab()))
    raise source.at().error(
        f"unpacks to more than the limit of {limits.ARCHIVE_BYTES >> 30} GB. "
        "Split it into several files in one folder."
    )


def parse_docbin(data: bytes, place: Place = NOWHERE) -> Any:
    from spacy.tokens import DocBin

    with _explaining_damage(place):
        return DocBin(store_user_data=True).from_bytes(data)


@contextmanager
def _explaining_damage(place: Place) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception:  # spaCy lets the errors of zlib, msgpack and numpy through
        raise place.error(
            "not a whole .spacy file: it is empty, cut off or damaged. "
            "Write it again with DocBin.to_disk or `nested-ner convert`."
        ) from None


def _unpacks_past_limit(data: bytes) -> bool:
    stream, size = zlib.decompressobj(), 0
    for start in range(0, len(data), 2**16):
        size += len(stream.decompress(data[start : start + 2**16]))
        if size > limits.ARCHIVE_BYTES:
            return True
    return False


def stream(source: Source, options: TextOptions, report: Report) -> Stream:
    """Texts with their tokens and their fine tags, or else coarse ones, with no Doc built."""
    from spacy.attrs import ORTH, POS, TAG
    from spacy.strings import StringStore

    from ...data.docs import join_words

    with source.open() as file:
        docbin = parse_docbin(file.read(), source.at())
    spell: Any = cache(StringStore(docbin.strings).__getitem__)
    word_column = docbin.attrs.index(ORTH)
    tag_columns = [docbin.attrs.index(attr) for attr in (TAG, POS) if attr in docbin.attrs]
    stored = zip(docbin.tokens, docbin.spaces, _stored_ids(docbin), strict=True)
    for number, (array, spaces, given_id) in enumerate(stored, 1):
        words = list(map(spell, array[:, word_column].tolist()))
        text, tokens = join_words(words, spaces.ravel().tolist())
        is_word = map(str.strip, words)
        tags = next((array[:, column] for column in tag_columns if array[:, column].any()), None)
        yield Document(
            f"{source.path}:{number}" if given_id in (None, "") else str(given_id),
            text,
            place=source.at(detail=f"document {number}"),
            tokens=tokens,
            tags=None if tags is None else list(map(spell, compress(tags.tolist(), is_word))),
        )


def _stored_ids(docbin: Any) -> Iterator[Any]:
    from srsly import msgpack_loads

    packed = [data or _EMPTY_MAP for data in docbin.user_data] or [_EMPTY_MAP] * len(docbin)
    # Many at a time, because setting up to unpack takes longer than all else for a sentence.
    for start in range(0, len(packed), 1000):
        some = packed[start : start + 1000]
        with quick_msgpack():
            user_data = msgpack_loads(_header(_ARRAY, len(some)) + b"".join(some), use_list=False)
        yield from (data.get(ID_KEY) for data in user_data)


def encode(documents: Sequence[Document]) -> bytes:
    from spacy.tokens import DocBin

    docbin = DocBin(store_user_data=True)
    for document in documents:
        # A transformer's activations are large, and of no use in the output.
        document.doc.user_data.pop(("._.", "trf_data", None, None), None)
        document.doc.user_data[ID_KEY] = document.id
        docbin.add(document.doc)
    return docbin.to_bytes()


def join(parts: Iterable[bytes], target: Path, setup: Setup) -> None:
    """Write what `DocBin.merge` and `to_disk` would, holding one part in memory at a time.

    A DocBin is a compressed msgpack map. Apart from its version and attributes, each value is a
    byte string or a list that grows with the Docs, so each is gathered in a file of its own.
    """
    from srsly import msgpack_dumps, msgpack_loads

    fields = msgpack_loads(zlib.decompress(encode([])))
    with ExitStack() as stack:
        stack.enter_context(quick_msgpack())
        spools = {
            name: stack.enter_context(tempfile.TemporaryFile(dir=target.parent))
            for name in fields
            if name not in ("version", "attrs")
        }
        sizes = dict.fromkeys(spools, 0)
        for part in map(msgpack_loads, map(zlib.decompress, parts)):
            for name, spool in spools.items():
                value = part[name]
                sizes[name] += len(value)
                if not isinstance(value, bytes):  # a list's items, without its header
                    header_size = 1 if len(value) < 16 else 3 if len(value) < 2**16 else 5
                    value = msgpack_dumps(value)[header_size:]
                spool.write(value)

        def pieces() -> Iterator[bytes]:
            yield _header(_MAP, len(fields))
            for name, empty in fields.items():
                yield msgpack_dumps(name)
                if name not in spools:
                    yield msgpack_dumps(empty)
                    continue
                yield _header(_BYTES if isinstance(empty, bytes) else _ARRAY, sizes[name])
                spools[name].seek(0)
                yield from iter(partial(spools[name].read, 1 << 20), b"")

        compressor = zlib.compressobj()
        with target.open("wb") as file:
            file.writelines(map(compressor.compress, pieces()))
            file.write(compressor.flush())


def _header(marker: bytes, size: int) -> bytes:
    return marker + size.to_bytes(4, "big")


_WRITER = Writer(encode, join, max_words=MAX_WORDS)
FORMAT = Format("spacy", ".spacy", (".spacy",), read=read, stream=stream, writer=_WRITER)
