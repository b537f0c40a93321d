"""Clear errors for a saved component that cannot be opened."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ..errors import NestedNERError

FORMAT_VERSION = 1


def check_version(cfg: Mapping[str, Any]) -> None:
    if cfg["format_version"] > FORMAT_VERSION:
        raise NestedNERError(
            f"It has format {cfg['format_version']}, which is newer than this release reads "
            f"({FORMAT_VERSION}). Upgrade spacy-nested-ner."
        )


@contextmanager
def explained(source: str, cfg: Mapping[str, Any]) -> Iterator[None]:
    """Name the source and the cure, whichever library fails on it."""
    try:
        try:
            yield
        finally:  # a newer format explains any other failure
            check_version(cfg)
    except NestedNERError as error:
        raise NestedNERError(f"Cannot load {source}. {error}") from None
    except (ValueError, TypeError, LookupError, RuntimeError, OSError) as error:
        raise NestedNERError(
            f"Cannot load {source}: it is damaged, or the config does not describe the model that "
            f"was saved. Undo any override of the model's sizes, or install or copy the pipeline "
            f"again. The cause: {type(error).__name__}: {error}"
        ) from error
