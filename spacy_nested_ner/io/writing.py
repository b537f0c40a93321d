"""What every command that writes annotations does, beside the file or folder itself."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..data.document import Document
from ..errors import NestedNERError
from ..files import atomic_write
from .format import NO_LABEL, Setup
from .formats import WRITERS
from .walk import single_file


def write_documents(
    documents: Sequence[Document], output: Path, name: str, setup: Setup
) -> list[str]:
    """The documents need their tokens and their Docs. Returns what the user should be told."""
    mentions = [mention for document in documents for mention in document.mentions]
    setup = add_labels(setup, (mention.label for mention in mentions))
    with atomic_write(output) as scratch:
        WRITERS[name].join([WRITERS[name].encode(documents)], scratch, setup)
    return list(finish(output, name, setup, sum(not each.is_continuous for each in mentions)))


def add_labels(setup: Setup, labels: Iterable[str]) -> Setup:
    return setup._replace(labels=sorted({label or NO_LABEL for label in (*setup.labels, *labels)}))


def finish(output: Path, name: str, setup: Setup, n_discontinuous: int) -> Iterator[str]:
    writer = WRITERS[name]
    if writer.label_config:
        suffix, render = writer.label_config
        with atomic_write(path := output.with_name(output.stem + suffix)) as scratch:
            scratch.write_bytes(render(setup.labels).encode("utf-8"))
        yield f"Wrote the labels to {path}"
    if n_discontinuous and not writer.holds_fragments:
        yield (
            f"Left out {n_discontinuous:,} discontinuous mention(s), which {name} cannot hold. "
            "brat can."
        )


def find_brat_config(given: Path | None, source: Path) -> str:
    """That of --brat-config, or else of the folder that holds the texts."""
    path = given or (source if source.is_dir() else source.parent) / "annotation.conf"
    if given and given.is_dir():
        raise NestedNERError(f"--brat-config {given} is a folder. Name its annotation.conf.")
    return single_file(path).text if given or path.is_file() else ""
