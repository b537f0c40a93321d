"""A component that runs one stock ner pipeline for each label, and joins their entities.

As a script, it is the `nested-ner` command with this component registered.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from spacy.scorer import Scorer
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.util import minibatch

from spacy_nested_ner import cli

FACTORY = "ner_per_label"


@Language.factory(FACTORY)
class NerPerLabel:
    def __init__(self, nlp: Language, name: str) -> None:
        self.vocab = nlp.vocab
        self.members: dict[str, Language] = {}

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 256) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            found: list[list[Span]] = [[] for _ in batch]
            for member in self.members.values():
                for doc, spans in zip(member.pipe(batch), found, strict=True):
                    spans.extend(doc.ents)
                    doc.set_ents([], default="missing")
            for doc, spans in zip(batch, found, strict=True):
                doc.spans["sc"] = spans
                yield doc

    def score(self, examples: Iterable[Example], **_: Any) -> dict[str, Any]:
        return Scorer.score_spans(
            examples, "spans_sc", getter=lambda doc, _: doc.spans["sc"], allow_overlap=True
        )

    def to_disk(self, path: Path, **_: Any) -> None:
        path.mkdir(exist_ok=True)
        for label, member in self.members.items():
            member.to_disk(path / label)

    def from_disk(self, path: Path, **_: Any) -> "NerPerLabel":
        self.members = {own.name: spacy.load(own, vocab=self.vocab) for own in path.iterdir()}
        return self


if __name__ == "__main__":
    cli.main()
