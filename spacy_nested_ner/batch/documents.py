"""What every reader yields, and batches of it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

# A batch is the unit of parallel work and of resuming: a few seconds of a model's time.
BATCH_CHARACTERS = 100_000
BATCH_DOCUMENTS = 1000


@dataclass(frozen=True)
class Tokens:
    """A text's tokens. Where there are tags, a missing one is an empty string."""

    words: list[str]
    spaces: list[bool]
    tags: list[str] | None = None


@dataclass(frozen=True)
class Document:
    id: str
    text: str
    place: str  # for messages: the file, and the line or row
    tokens: Tokens | None = None


@dataclass(frozen=True)
class Unreadable:
    place: str
    reason: str

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}"


def batch_documents(documents: Iterable[Document]) -> Iterator[list[Document]]:
    batch: list[Document] = []
    size = 0
    for document in documents:
        batch.append(document)
        size += len(document.text)
        if size >= BATCH_CHARACTERS or len(batch) >= BATCH_DOCUMENTS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
