"""Reading and joining `.spacy` files by their arrays, with no Doc built."""

import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

import srsly
from spacy.attrs import ORTH, POS, TAG
from spacy.strings import StringStore
from spacy.tokens import DocBin
from srsly.msgpack import Packer, Unpacker

from ..errors import NestedNERError
from .documents import Tokens

ID_KEY = "id"  # in Doc.user_data, as in a converted corpus
# A file's token attributes, 8 bytes each, are one byte string, and srsly reads up to 2 GiB of one.
MAX_WORDS = (2**31 - 1) // (8 * len(DocBin().attrs))
_BIN_32 = b"\xc6"  # msgpack's marker for a byte string


def parse_docbin(data: bytes) -> DocBin:
    try:
        return DocBin(store_user_data=True).from_bytes(data)
    except (ValueError, KeyError, TypeError) as error:
        raise NestedNERError(
            "it is not a .spacy file, or it is damaged. Write it again, for example with "
            "`nested-ner convert`."
        ) from error


def stored_tokens(docbin: DocBin) -> Iterator[Tokens]:
    """Each Doc's tokens, with its fine tags, or else its coarse ones, or else none."""
    spell: Any = cache(StringStore(docbin.strings).__getitem__)
    word_column = docbin.attrs.index(ORTH)
    tag_columns = [docbin.attrs.index(attr) for attr in (TAG, POS) if attr in docbin.attrs]
    for array, spaces in zip(docbin.tokens, docbin.spaces, strict=True):
        tags = next((array[:, column] for column in tag_columns if array[:, column].any()), None)
        yield Tokens(
            words=list(map(spell, array[:, word_column].tolist())),
            spaces=spaces.ravel().tolist(),
            tags=None if tags is None else list(map(spell, tags.tolist())),
        )


def stored_ids(docbin: DocBin) -> Iterator[Any]:
    """Each Doc's id, or None."""
    # Setting one up for each Doc would take longer than all else that is done with a sentence.
    unpacker = Unpacker(raw=False, use_list=False, max_buffer_size=2**31 - 1)
    for packed in docbin.user_data or [None] * len(docbin):
        if packed:
            unpacker.feed(packed)
        yield unpacker.unpack().get(ID_KEY) if packed else None


def concatenate_docbins(parts: Iterable[bytes], target: Path) -> None:
    """Write what `DocBin.merge` and `to_disk` would, holding one part in memory at a time.

    A DocBin is a compressed msgpack map. Apart from its header, each value is a byte string or a
    list that grows with the Docs, so each is gathered in a file of its own.
    """
    packer = Packer(use_bin_type=True)
    fields = _unpack(DocBin(store_user_data=True).to_bytes())
    with ExitStack() as stack:
        spools = {
            name: stack.enter_context(tempfile.TemporaryFile(dir=target.parent))
            for name in fields
            if name not in ("version", "attrs")
        }
        sizes = dict.fromkeys(spools, 0)
        for part in map(_unpack, parts):
            for name, spool in spools.items():
                value = part[name]
                spool.write(
                    value if isinstance(value, bytes) else b"".join(map(packer.pack, value))
                )
                sizes[name] += len(value)

        def pieces() -> Iterator[bytes]:
            yield packer.pack_map_header(len(fields))
            for name, empty in fields.items():
                yield packer.pack(name)
                if name not in spools:
                    yield packer.pack(empty)
                    continue
                if isinstance(empty, bytes):
                    yield _BIN_32 + sizes[name].to_bytes(4, "big")
                else:
                    yield packer.pack_array_header(sizes[name])
                spools[name].seek(0)
                yield from iter(partial(spools[name].read, 1 << 20), b"")

        compressor = zlib.compressobj()
        with target.open("wb") as file:
            file.writelines(map(compressor.compress, pieces()))
            file.write(compressor.flush())


def _unpack(data: bytes) -> dict[str, Any]:
    return srsly.msgpack_loads(zlib.decompress(data))
