"""Every use of another library's private API, each with its reason and the versions it needs."""

import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def quick_msgpack() -> Iterator[None]:
    """Look up srsly's msgpack plugins once for the block, which reads Docs ten times as fast.

    srsly 2.5 searches all installed entry points for each value that it packs or unpacks. srsly 3
    has no entry points, and is left alone.
    """
    import srsly

    registries = srsly.msgpack_decoders, srsly.msgpack_encoders
    slow = [each for each in registries if hasattr(each, "get_all") and "get_all" not in vars(each)]
    for registry in slow:
        registry.get_all = registry.get_all().copy
    try:
        yield
    finally:
        for registry in slow:
            del registry.get_all


def torch_modules(model: Any) -> Iterator[Any]:
    """The torch modules inside other libraries' thinc layers. thinc 10 has no accessor for them."""
    from thinc.api import PyTorchShim

    shims = (shim for layer in model.walk() for shim in layer.shims)
    return (shim._model for shim in shims if isinstance(shim, PyTorchShim))


def unchecked_run(session: Any) -> Any:
    """ONNX Runtime's `run` without the checks in Python, which take as long as a small graph.

    Its C++ makes the same checks. Seen in 1.20 to 1.32.
    """
    return session._sess.run


class AfterMemoryZone:
    """For a tokenizer's `memory_zone` to yield. spaCy 3.8 closes the vocabulary's zone after the
    tokenizer's, and has no hook for that moment but that it lets go of this object.
    """

    def call(self, function: Callable, *arguments: Any) -> None:
        weakref.finalize(self, function, *arguments).atexit = False


class Rehearsable:
    """spaCy 3's resume_training copies a component's model to this attribute, if it has one."""

    _rehearsal_model: Any = None

    @property
    def initial_model(self) -> Any:
        return self._rehearsal_model


@contextmanager
def ray_on_loopback() -> Iterator[None]:
    """A Ray started in this block listens on loopback alone and contacts nothing.

    Ray 2.61 to 2.63 have no public setting for either.
    """
    from unittest.mock import patch

    with (
        # Despite its name, this setting is what keeps Ray on loopback on any system.
        patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # Even with the dashboard and usage statistics off, Ray starts the dashboard's process,
        # which asks the cloud metadata addresses where it runs. No option turns that off.
        patch("ray._private.node.Node.start_api_server", _start_no_dashboard),
    ):
        yield


def _start_no_dashboard(node: Any, **options: Any) -> None:
    node._webui_url = ""
