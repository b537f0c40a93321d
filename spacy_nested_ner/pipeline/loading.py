import os
from collections.abc import Callable
from pathlib import Path

import numpy
import spacy
import srsly
from spacy.language import Language
from spacy.strings import StringStore
from spacy.tokenizer import Tokenizer
from spacy.vocab import Vocab

from ..data.segmentation import LinearTokenizer
from ..errors import NestedNERError

Pipeline = Language | str | os.PathLike[str]
_SPAN_FINDERS = ("nested_ner", "spacy_nested_ner", "spancat", "spancat_singlelabel")


def load_pipeline(name: str) -> Language:
    folder = Path(name)
    if spacy.util.is_package(name):
        package = spacy.util.get_package_path(name)
        folder = next(package.glob("*/config.cfg"), package / "config.cfg").parent
    elif not folder.exists() and not name.startswith("blank:"):
        raise NestedNERError(
            f"There is no spaCy pipeline {name!r}. Give the folder of a trained pipeline or the "
            "name of an installed one; `python -m spacy download NAME` installs spaCy's own."
        )
    try:
        nlp = spacy.load(name)
    except (NestedNERError, MemoryError):
        raise
    except Exception as error:  # spaCy lets the errors of each of its parsers through
        if damaged := _find_damage(folder):
            raise NestedNERError(
                f"Cannot load {name}: {damaged} is damaged or missing. Install or copy the "
                "pipeline again, or train it again."
            ) from error
        raise NestedNERError(f"Cannot load {name} as a spaCy pipeline: {error}") from error
    if type(nlp.tokenizer) is Tokenizer:
        nlp.tokenizer = LinearTokenizer.like(nlp.tokenizer)
    return nlp


def open_pipeline(model: Pipeline) -> tuple[Language, str]:
    """The pipeline, and what to call it."""
    if isinstance(model, Language):
        return model, f"{model.lang}_{model.meta['name']}"
    return load_pipeline(os.fspath(model)), os.fspath(model)


def find_training_texts(nlp: Language) -> set[int]:
    """Their fingerprints. There are none if the pipeline keeps no record."""
    models = (getattr(pipe, "model", None) for _, pipe in nlp.pipeline)
    return set().union(*(getattr(model, "trained_on", ()) for model in models))


def _find_damage(folder: Path) -> Path | None:
    """The first of spaCy's own files that cannot be read alone. Its errors do not name them."""
    readers: dict[str, Callable[[Path], object]] = {
        "meta.json": spacy.util.load_meta,
        "config.cfg": lambda path: spacy.util.load_config(path)["nlp"],
        "vocab/strings.json": StringStore().from_disk,
        "vocab/lookups.bin": srsly.read_msgpack,
        "vocab/key2row": srsly.read_msgpack,
        "vocab/vectors.cfg": srsly.read_json,
        "vocab/vectors": lambda path: numpy.load(path, mmap_mode="r"),
        # Some languages' tokenizers keep a folder.
        "tokenizer": lambda path: path.is_dir() or Tokenizer(Vocab()).from_disk(path),
    }
    for name, read in readers.items() if (folder / "vocab").is_dir() else ():
        try:
            read(folder / name)
        except Exception:
            return folder / name
    return None


def use_gpu(gpu_id: int) -> None:
    """Call this before a pipeline is loaded or built. -1 is the CPU."""
    try:
        if gpu_id >= 0:
            spacy.require_gpu(gpu_id)
    except (ValueError, RuntimeError) as error:
        raise NestedNERError(
            f"--gpu-id {gpu_id}: {error}. Install cupy, or use -1 for the CPU."
        ) from error


def find_spans_key(nlp: Language) -> str:
    for factory in _SPAN_FINDERS:
        for name in nlp.pipe_names:
            if nlp.get_pipe_meta(name).factory == factory:
                return nlp.get_pipe_config(name)["spans_key"]
    return "sc"


def find_labels(nlp: Language, spans_key: str) -> list[str]:
    """Those of the components that write this group."""
    names = (
        name for name in nlp.pipe_names if nlp.get_pipe_config(name).get("spans_key") == spans_key
    )
    return [label for name in names for label in nlp.pipe_labels.get(name, ())]
