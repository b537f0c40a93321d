"""The lexicon's file: a signature, a SHA-256 of the rest, a format version, then safetensors."""

import hashlib
import json
from typing import Any

import numpy as np
import safetensors.numpy

from ..errors import NestedNERError

SIGNATURE = b"spacy-nested-ner lexicon\n"
FORMAT_VERSION = 1
_DIGEST_SIZE = 32
_VERSION_SIZE = 4
_CURE = "Build it again with `nested-ner lexicon`, or restore it from a copy."


def encode(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> bytes:
    text = np.frombuffer(json.dumps(description).encode("ascii"), dtype=np.uint8)
    tensors = safetensors.numpy.save({"description": text, **arrays})
    body = FORMAT_VERSION.to_bytes(_VERSION_SIZE, "little") + tensors
    return SIGNATURE + hashlib.sha256(body).digest() + body


def decode(data: bytes, source: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    if not data.startswith(SIGNATURE):
        raise NestedNERError(f"{source} is not a lexicon, or it is damaged. {_CURE}")
    body_start = len(SIGNATURE) + _DIGEST_SIZE
    digest, body = data[len(SIGNATURE) : body_start], data[body_start:]
    if hashlib.sha256(body).digest() != digest:
        raise NestedNERError(f"{source} is damaged: its checksum does not match. {_CURE}")
    version = int.from_bytes(body[:_VERSION_SIZE], "little")
    if version > FORMAT_VERSION:
        raise NestedNERError(
            f"{source} has lexicon format {version}, which is newer than this release reads "
            f"({FORMAT_VERSION}). Upgrade spacy-nested-ner."
        )
    arrays = safetensors.numpy.load(body[_VERSION_SIZE:])
    return json.loads(arrays.pop("description").tobytes()), arrays
