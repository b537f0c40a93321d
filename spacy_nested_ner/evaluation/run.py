"""One whole evaluation, from a pipeline and gold Docs to the report and the page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from tqdm import tqdm

from ..batch.mentions import find_spans_key
from ..data.document import SPANS_KEY
from ..errors import NestedNERError
from .comparison import Comparison
from .outcomes import Outcome, find_outcomes
from .predict import compare
from .report import build_report
from .webpage import render_page


@dataclass(frozen=True)
class Evaluation:
    report: dict[str, Any]
    comparisons: list[Comparison]
    outcomes: list[list[Outcome]]

    def to_html(self) -> str:
        return render_page(self.report, self.comparisons, self.outcomes)


def evaluate(
    nlp: Language, docs: Sequence[Doc], *, model: str, data: str, spans_key: str | None = None
) -> Evaluation:
    """`docs` are as the corpus readers give them. `model` and `data` are names for the report."""
    annotated = [(name, doc) for name, doc in _name_docs(docs) if SPANS_KEY in doc.spans]
    if not annotated:
        raise NestedNERError(
            f"{data} has nothing to evaluate on: none of its {len(docs):,} documents is annotated. "
            f"Give each Doc its gold in doc.spans[{SPANS_KEY!r}], with an empty list for none."
        )
    spans_key = spans_key or find_spans_key(nlp)
    with tqdm(annotated, desc="Predicting", unit=" docs", leave=False, disable=None) as progress:
        comparisons = compare(nlp, progress, spans_key)
    outcomes = [find_outcomes(comparison) for comparison in comparisons]
    report = build_report(
        comparisons,
        outcomes,
        model=model,
        data=data,
        spans_key=spans_key,
        unannotated=len(docs) - len(annotated),
    )
    return Evaluation(report, comparisons, outcomes)


def _name_docs(docs: Sequence[Doc]) -> Iterator[tuple[str, Doc]]:
    """The sentences of one document share its id, so those are numbered."""
    ids = [str(doc.user_data.get("id", number)) for number, doc in enumerate(docs, 1)]
    totals = Counter(ids)
    seen: Counter[str] = Counter()
    for name, doc in zip(ids, docs, strict=True):
        seen[name] += 1
        yield name if totals[name] == 1 else f"{name} #{seen[name]}", doc
