from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import spacy
from spacy.language import Language

from ..errors import NestedNERError


def load_pipeline(name: str) -> Language:
    try:
        return spacy.load(name)
    except NestedNERError:
        raise
    except (OSError, ValueError, ImportError) as error:
        if Path(name).exists() or spacy.util.is_package(name):
            raise NestedNERError(f"Cannot load {name} as a spaCy pipeline: {error}") from error
        raise NestedNERError(
            f"There is no spaCy pipeline {name!r}. Give the folder of a trained pipeline or the "
            "name of an installed one; `python -m spacy download NAME` installs spaCy's own."
        ) from error


def use_gpu(gpu_id: int) -> None:
    """Call this before a pipeline is loaded or built. -1 is the CPU."""
    try:
        if gpu_id >= 0:
            spacy.require_gpu(gpu_id)
    except (ValueError, RuntimeError) as error:
        raise NestedNERError(
            f"--gpu-id {gpu_id}: {error}. Install cupy, or use -1 for the CPU."
        ) from error


@contextmanager
def explain_language(lang: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise NestedNERError(
            f"Cannot load the tokenizer of language {lang!r}. Give a code that spaCy knows, such "
            f"as en, or xx for any language. {error}"
        ) from error
