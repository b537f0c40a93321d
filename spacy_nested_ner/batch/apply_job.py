"""From a collection of text to its mentions, in batches that survive a broken run."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import spacy
from spacy.language import Language
from tqdm import tqdm

from .. import __version__
from ..errors import NestedNERError
from ..files import explain_full_disk
from .annotator import Annotator
from .collection import Collection
from .documents import Document, Unreadable, batch_documents
from .mentions import find_spans_key
from .parts import PartStore, Summary, hash_folder
from .runners import Runner
from .writers import Format


@dataclass
class Totals:
    documents: int = 0
    words: int = 0
    mentions: int = 0
    unreadable: int = 0
    resumed: int = 0  # documents that an earlier run had finished
    spans_keys: set[str] = field(default_factory=set)


@dataclass
class ApplyJob:
    nlp: Language
    collection: Collection
    output: Path
    output_format: Format
    on_unreadable: Callable[[Unreadable], None]
    spans_key: str | None = None
    totals: Totals = field(default_factory=Totals, init=False)

    def run(self, runner: Runner = map) -> Totals:
        key = self.spans_key or find_spans_key(self.nlp)
        job = [__version__, spacy.__version__, hash_folder(self.nlp.path), self.output_format.name]
        cure = "Free some space and run the same command again: it resumes where it stopped."
        with explain_full_disk(self.output, cure), ExitStack() as stack:
            store = PartStore(self.output, [*job, key])
            stack.callback(store.remove_if_empty)
            names = self._fill(
                store, key, runner, stack.enter_context(self.collection.progress_bar())
            )
            if self.totals.unreadable and not self.totals.documents:
                raise NestedNERError(f"No document could be read, so {self.output} is not written.")
            if not self.totals.documents:
                raise self.collection.empty_error()
            self._require_spans(key, store)
            store.finish(names, self.output_format.join)
        return self.totals

    def _fill(self, store: PartStore, key: str, runner: Runner, bar: tqdm) -> list[str]:
        """Compute the parts that the store lacks. Returns the names of all parts, in order."""
        names: list[str] = []
        running: deque[tuple[str, list[Document], int]] = deque()

        def count(batch: list[Document], summary: Summary, position: int) -> None:
            self._add_up(batch, summary)
            if self.totals.documents and not self.spans_key:
                self._require_spans(
                    key, store
                )  # fail in the first seconds, not after the last batch
            bar.set_postfix_str(f"{self.totals.documents:,} documents", refresh=False)
            bar.update(max(0, position - bar.n))

        def unfinished() -> Iterator[list[Document]]:
            for batch in batch_documents(self._readable()):
                names.append(store.name(batch))
                if part := store.load(names[-1]):
                    self.totals.resumed += len(batch) - len(part.summary.failures)
                    count(batch, part.summary, self.collection.bytes_read)
                else:
                    running.append((names[-1], batch, self.collection.bytes_read))
                    yield batch

        for part in runner(Annotator(self.nlp, key, self.output_format.encode), unfinished()):
            name, batch, position = running.popleft()
            count(batch, part.summary, position)
            if len(part.summary.failures) < len(batch):
                store.save(name, part)
            else:  # it adds nothing, and a later run may find the cause gone
                names.remove(name)
        return names

    def _readable(self) -> Iterator[Document]:
        for item in self.collection:
            if isinstance(item, Unreadable):
                self._report(item)
            elif len(item.text) > self.nlp.max_length:
                reason = (
                    f"its {len(item.text):,} characters are more than the limit of "
                    f"{self.nlp.max_length:,}. Divide it, or raise --max-length if memory allows."
                )
                self._report(Unreadable(item.place, reason))
            else:
                yield replace(item, tokens=None)

    def _report(self, unreadable: Unreadable) -> None:
        self.totals.unreadable += 1
        self.on_unreadable(unreadable)

    def _add_up(self, batch: list[Document], summary: Summary) -> None:
        for index, reason in summary.failures:
            self._report(Unreadable(batch[index].place, reason))
        self.totals.documents += len(batch) - len(summary.failures)
        self.totals.words += summary.n_words
        self.totals.mentions += summary.n_mentions
        self.totals.spans_keys.update(summary.spans_keys)
        limit = self.output_format.max_words
        if limit is not None and self.totals.words > limit:
            raise NestedNERError(
                f"{self.output} would have over {limit:,} words, which is more than spaCy can read "
                "from one file. Write a table instead, or divide the input."
            )

    def _require_spans(self, key: str, store: PartStore) -> None:
        if key not in self.totals.spans_keys:
            store.remove()  # its parts hold no mention
            found = sorted(self.totals.spans_keys)
            raise NestedNERError(
                f"The pipeline {self.nlp.pipe_names} wrote nothing to doc.spans[{key!r}]. "
                + (
                    f"It writes {found}: choose one with --spans-key."
                    if found
                    else "Use one with a nested_ner component, or name its key with --spans-key."
                )
            )
