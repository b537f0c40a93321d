"""From collections of text to a lexicon."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, count
from pathlib import Path

import spacy
from spacy.language import Language
from tqdm import tqdm

from ..errors import NestedNERError
from ..files import explain_full_disk
from ..lexicon import Lexicon
from ..lexicon.build import build_from_scan
from ..lexicon.chunks import Chunk, Scan, Sentence, encode_chunks, join_chunks, spooled
from ..lexicon.counting import count_vocabulary
from ..lexicon.settings import check_settings
from ..pipeline.loading import explain_language
from ..pipeline.tagger import Tagger
from .collection import Collection
from .documents import Document, Tokens, Unreadable, batch_documents
from .readers import READERS, read_passages
from .runners import Runner


@dataclass(frozen=True)
class LexiconReport:
    lexicon: Lexicon
    threshold: float
    n_words: int
    notes: list[str]


@dataclass(frozen=True)
class Encoder:
    """Turns documents into chunks. It tokenises and tags only those that lack tokens or tags."""

    lang: str
    tagger: Tagger | None

    @cached_property
    def nlp(self) -> Language:
        # Only when there is raw text, because any pipeline imports every plugin, and so torch.
        with explain_language(self.lang):
            return spacy.blank(self.lang)

    def __call__(self, documents: list[Document]) -> list[Chunk]:
        texts = [document.tokens or self._tokenise(document.text) for document in documents]
        if self.tagger is not None:
            tags = iter(self.tagger([text for text in texts if text.tags is None]))
            texts = [
                replace(text, tags=next(tags)) if text.tags is None else text for text in texts
            ]
        return list(encode_chunks(line for text in texts for line in _split_lines(text)))

    def _tokenise(self, text: str) -> Tokens:
        doc = self.nlp.tokenizer(text.removeprefix("\ufeff"))
        return Tokens([token.text for token in doc], doc.to_array("SPACY").astype(bool).tolist())


def _split_lines(text: Tokens) -> Iterator[Sentence]:
    """The text's lines, without whitespace tokens. One with a gap in its tags is untagged."""
    words, tags = text.words, text.tags
    line_words: list[str] = []
    line_tags: list[str] = []
    start = 0
    for end in [*compress(count(), map(str.isspace, words)), len(words)]:
        line_words += words[start:end]
        line_tags += tags[start:end] if tags else []
        start = end + 1
        if line_words and (end == len(words) or "\n" in words[end] or "\r" in words[end]):
            yield line_words, line_tags if tags and all(line_tags) else None
            line_words, line_tags = [], []


def run_lexicon_job(
    corpus: Path,
    texts: Sequence[Path],
    *,
    lang: str,
    kind: str = "auto",
    tagger: str = "",
    threshold: float | None = None,
    text_column: str = "text",
    run: Runner = map,
) -> LexiconReport:
    wanted = check_settings("tag-pmi" if kind == "auto" else kind, threshold)
    with explain_language(lang):
        spacy.util.get_lang_class(lang)
    readers = {**READERS, "text": read_passages}
    collections = [
        Collection(path, text_column=text_column, readers=readers) for path in (corpus, *texts)
    ]
    encoder = Encoder(lang, Tagger(tagger) if tagger and wanted.uses_tags else None)
    batches = run(encoder, batch_documents(_read_all(collections)))
    chunks = join_chunks(chunk for batch in batches for chunk in batch)
    cure = "Free 8 bytes for each word of the text, or set TMPDIR to a folder on another disk."
    with explain_full_disk(tempfile.gettempdir(), cure), spooled(chunks, run) as quiet_scan:
        scan = _with_progress(quiet_scan)
        vocabulary = count_vocabulary(scan)
        n_words, n_tagged = int(vocabulary.words.counts.sum()), int(vocabulary.tags.counts.sum())
        settings = wanted
        notes = [each.describe_passed_over() for each in collections if each.passed_over]
        if wanted.uses_tags and not n_tagged:
            settings = check_settings(wanted.kind.replace("tag-", "word-"), threshold)
            why = (
                f"{tagger} set no tags"
                if tagger
                else "The text has no tags and no --tagger is named"
            )
            notes.append(f"{why}, so the kind is {settings.kind}.")
        elif kind == "auto":
            notes.append("The text has tags, so the kind is tag-pmi.")
        if settings.uses_tags and n_tagged < n_words:
            notes.append(
                f"{n_words - n_tagged:,} words have no tags. They feed the vectors, and their "
                "n-grams are chosen by word statistics. Name a --tagger to tag them."
            )
        if tagger and not wanted.uses_tags:
            notes.append(f"The kind {kind} uses no tags, so {tagger} was not run.")
        lexicon = build_from_scan(scan, vocabulary, settings)
    return LexiconReport(lexicon, settings.threshold, n_words, notes)


def _read_all(collections: Sequence[Collection]) -> Iterator[Document]:
    for collection in collections:
        empty = True
        with collection.progress_bar() as bar:
            for item in collection:
                if isinstance(item, Unreadable):
                    raise NestedNERError(f"Cannot read {item}")
                empty = False
                bar.update(collection.bytes_read - bar.n)
                yield item
        if empty:
            raise collection.empty_error()


def _with_progress(scan: Scan) -> Scan:
    return lambda work: tqdm(scan(work), "Counting", unit=" chunks", leave=False, disable=None)
