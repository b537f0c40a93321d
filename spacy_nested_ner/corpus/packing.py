"""Makes DocBin several times faster on short Docs."""

from collections.abc import Iterator
from contextlib import contextmanager

from srsly.msgpack import msgpack_decoders, msgpack_encoders


@contextmanager
def quick_msgpack() -> Iterator[None]:
    """Look up srsly's msgpack extensions once for the block.

    Otherwise srsly scans the entry points of all installed packages three times for each Doc.
    """
    registries = [r for r in (msgpack_encoders, msgpack_decoders) if "get_all" not in vars(r)]
    for registry in registries:
        registry.get_all = registry.get_all().copy
    try:
        yield
    finally:
        for registry in registries:
            vars(registry).pop("get_all", None)
