"""Reading `.spacy` files from their arrays, which is many times faster than building Docs."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import srsly
from spacy.attrs import ORTH, POS, TAG
from spacy.strings import StringStore
from spacy.tokens import DocBin

from ..errors import NestedNERError
from .documents import Tokens

ID_KEY = "doc_id"  # in Doc.user_data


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
    spell = cache(StringStore(docbin.strings).__getitem__)
    word_column = docbin.attrs.index(ORTH)
    tag_columns = [docbin.attrs.index(attr) for attr in (TAG, POS) if attr in docbin.attrs]
    for array, spaces in zip(docbin.tokens, docbin.spaces, strict=True):
        tags = next((array[:, column] for column in tag_columns if array[:, column].any()), None)
        yield Tokens(
            words=list(map(spell, array[:, word_column].tolist())),
            spaces=spaces.ravel().tolist(),
            tags=None if tags is None else list(map(spell, tags.tolist())),
        )


def stored_user_data(docbin: DocBin, index: int) -> dict[Any, Any]:
    packed = docbin.user_data[index] if index < len(docbin.user_data) else None
    return srsly.msgpack_loads(packed, use_list=False) if packed else {}
