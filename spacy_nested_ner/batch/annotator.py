"""A worker's task: from a batch of documents to a part of the output."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from spacy.language import Language
from spacy.tokens import Doc

from .documents import Document
from .mentions import Prediction, to_rows
from .parts import Part, Summary


@dataclass(frozen=True)
class Annotator:
    nlp: Language
    spans_key: str
    encode: Callable[[Sequence[Prediction]], bytes]

    def __call__(self, documents: list[Document]) -> Part:
        # The zone forgets the batch's new words, so the vocabulary does not grow with the input.
        with self.nlp.memory_zone():
            results = self._run(documents)
            predictions = [
                Prediction(document, doc, to_rows(document, doc, self.spans_key))
                for document, doc in zip(documents, results, strict=True)
                if isinstance(doc, Doc)
            ]
            summary = Summary(
                n_words=sum(len(each.doc) for each in predictions),
                n_mentions=sum(len(each.rows) for each in predictions),
                spans_keys=sorted({key for each in predictions for key in each.doc.spans}),
                failures=[(at, why) for at, why in enumerate(results) if isinstance(why, str)],
            )
            part = Part(summary, self.encode(predictions))
        _release_free_memory()
        return part

    def _run(self, documents: list[Document]) -> list[Doc | str]:
        """For each document its Doc, or why there is none."""
        # A byte-order mark would stick to the first word. A space keeps the offsets.
        texts = [
            " " + each.text[1:] if each.text.startswith("\ufeff") else each.text
            for each in documents
        ]
        try:
            docs = list(self.nlp.pipe(texts))
        except (MemoryError, OSError):  # the machine's fault, so a later run should try again
            raise
        except Exception as error:
            if len(documents) == 1:
                return [f"the pipeline failed on it ({type(error).__name__}: {error})"]
            middle = len(documents) // 2
            return self._run(documents[:middle]) + self._run(documents[middle:])
        return [
            doc if doc.text == text else "the pipeline changed its text, so offsets would be wrong."
            for text, doc in zip(texts, docs, strict=True)
        ]


def _release_free_memory() -> None:
    """glibc keeps the gaps that tensors of ever new sizes leave, so a long run would creep up."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
