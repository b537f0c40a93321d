"""Makes reading and writing many Docs about ten times quicker."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quick_msgpack() -> Iterator[None]:
    """List srsly's msgpack plugins once for the block.

    srsly otherwise searches all installed entry points for each value that it packs or unpacks.
    That takes over a millisecond, and a DocBin does it three times for every Doc.
    """
    from srsly.msgpack import msgpack_decoders, msgpack_encoders

    registries = [r for r in (msgpack_decoders, msgpack_encoders) if "get_all" not in vars(r)]
    for registry in registries:
        registry.get_all = registry.get_all().copy
    try:
        yield
    finally:
        for registry in registries:
            del registry.get_all
