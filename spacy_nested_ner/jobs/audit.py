"""Likely slips in the gold, ranked by what the rest of it and models that never saw it say."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from spacy.language import Language

from ..corpus.converting import blank_pipeline
from ..corpus.groups import find_groups
from ..corpus.inconsistencies import Suspicion, find_other_labels, find_unmarked
from ..corpus.splitting import split
from ..data.document import Document, Mention
from ..data.fingerprints import text_fingerprint
from ..errors import NestedNERError
from ..evaluation.outcomes import Outcome, find_outcomes
from ..pipeline.loading import find_training_texts, load_pipeline
from ..training.recipe import Recipe
from .evaluate import evaluate
from .train import train_on

FORMAT_VERSION = 1
_EPOCHS = 5  # at full size: the models need only know the corpus's habits
_NOT_FOUND = 0.3  # a model misses much that is right, so this is weak evidence
_KINDS = {
    "wrong_label": "another label",
    "wrong_boundary": "other edges",
    "spurious": "not marked",
    "missed": "no mention",
}


class Slip(NamedTuple):
    document: int
    outcome: Outcome  # of the gold against what is suggested
    score: float
    reason: str


def audit(
    documents: list[Document],
    recipe: Recipe,
    log: Callable[[str], None],
    *,
    folds: int,
    model: Language | None = None,
) -> list[Slip]:
    """The likeliest first. A `model` takes the place of those of the folds."""
    nlp = blank_pipeline(recipe.lang)
    signs = [[*find_other_labels(documents), *find_unmarked(documents, nlp)]]
    annotated = [number for number, document in enumerate(documents) if document.annotated]
    if model:
        signs.append(
            list(_disagreements(model, documents, _unseen(model, documents, annotated, log)))
        )
    elif folds:
        signs.append(list(_cross_validate(documents, annotated, recipe, folds, log)))
    gathered: dict[tuple[int, Mention | None], list[Suspicion]] = defaultdict(list)
    for sign in (sign for own in signs for sign in own):
        gathered[sign.document, sign.suggested or sign.gold].append(sign)
    slips = []
    for own in gathered.values():
        gold = next((sign.gold for sign in own if sign.gold), None)
        outcome = Outcome(_kind(gold, own[-1].suggested), gold, own[-1].suggested)
        score = min(sum(sign.strength for sign in own) / len(signs), 1)
        slips.append(Slip(own[0].document, outcome, score, " ".join(sign.reason for sign in own)))
    return sorted(slips, key=lambda slip: (-slip.score, slip.document, slip.outcome.start))


def describe_slips(slips: Sequence[Slip], documents: Sequence[Document]) -> dict[str, Any]:
    def describe(mention: Mention | None, document: Document) -> dict[str, Any] | None:
        if mention is None:
            return None
        text = mention.surface_text(document.text)
        return {
            "fragments": list(map(list, mention.fragments)),
            "label": mention.label,
            "text": text,
        }

    rows = []
    for number, (kind, gold, suggested), score, reason in slips:
        document = documents[number]
        rows.append(
            {
                "score": round(score, 4),
                "kind": _KINDS[kind],
                "place": str(gold.place if gold else document.place),
                "doc_id": document.id,
                "gold": describe(gold, document),
                "suggested": describe(suggested, document),
                "reason": reason,
            }
        )
    return {"format_version": FORMAT_VERSION, "slips": rows}


def _kind(gold: Mention | None, suggested: Mention | None) -> str:
    if gold and suggested:
        return "wrong_label" if gold.fragments == suggested.fragments else "wrong_boundary"
    return "missed" if gold else "spurious"


def _unseen(
    model: Language, documents: list[Document], numbers: list[int], log: Callable[[str], None]
) -> list[int]:
    known = find_training_texts(model)
    unseen = [k for k in numbers if text_fingerprint(documents[k].text) not in known]
    if not known:
        log("The model keeps no record of its training text, and agrees with any slips in that.")
    elif len(unseen) < len(numbers):
        log(
            f"The model was trained on {len(numbers) - len(unseen):,} of the {len(numbers):,} "
            "documents, and is not asked about those. Leave out --model to cover them all."
        )
    return unseen


def _cross_validate(
    documents: list[Document],
    numbers: list[int],
    recipe: Recipe,
    folds: int,
    log: Callable[[str], None],
) -> Iterator[Suspicion]:
    copies = {k: replace(documents[k], part=None) for k in numbers}
    groups = sorted(find_groups(list(copies.values())), key=lambda group: group.draw("audit"))
    groups.sort(key=lambda group: not group.has_mentions)  # so that each fold gets its share
    if folds < 2 or sum(group.has_mentions for group in groups) < 2 * folds:
        raise NestedNERError(
            f"--folds {folds}: there must be at least 2 folds, and 2 documents with mentions for "
            "each. Pass --folds 0 to look at the strings alone."
        )
    fold_of = {id(each): k % folds for k, group in enumerate(groups) for each in group.documents}
    overrides = {"training.max_epochs": _EPOCHS, **recipe.overrides}
    with tempfile.TemporaryDirectory() as scratch:
        recipe = replace(recipe, overrides=overrides, is_quiet=True, cache=Path(scratch, "cache"))
        for fold in range(folds):
            log(f"Training model {fold + 1} of {folds}.")
            others = [each for each in copies.values() if fold_of[id(each)] != fold]
            parts = split(others, 0, "the data", wanted=["dev"])
            path = train_on(parts, recipe, Path(scratch, "fold"), lambda note: None)
            held = [k for k, each in copies.items() if fold_of[id(each)] == fold]
            yield from _disagreements(load_pipeline(str(path)), documents, held)


def _disagreements(
    nlp: Language, documents: list[Document], numbers: list[int]
) -> Iterator[Suspicion]:
    comparisons = evaluate(nlp, [documents[k] for k in numbers]).comparisons if numbers else []
    for number, comparison in zip(numbers, comparisons, strict=True):
        as_read = {mention: mention for mention in documents[number].mentions}  # with its place
        for kind, gold, guess in find_outcomes(comparison):
            gold = gold and as_read.get(gold, gold)
            if kind == "missed":
                yield Suspicion(number, gold, None, _NOT_FOUND, "A model finds nothing here.")
            elif guess and kind in _KINDS:
                score = 0.5 if guess.score is None else guess.score
                yield Suspicion(
                    number, gold, guess, score, f"A model finds it with score {score:.2f}."
                )
