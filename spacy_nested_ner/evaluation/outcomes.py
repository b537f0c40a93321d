"""What became of each mention: every gold and every predicted one is in exactly one outcome."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from ..data.document import Mention
from .comparison import Comparison

ERROR_KINDS = ("missed", "spurious", "wrong_label", "wrong_boundary")


class Outcome(NamedTuple):
    kind: str  # "correct", "unjudged" or one of ERROR_KINDS
    gold: Mention | None
    predicted: Mention | None

    @property
    def start(self) -> int:
        return min(mention.start for mention in (self.gold, self.predicted) if mention)

    @property
    def end(self) -> int:
        return max(mention.end for mention in (self.gold, self.predicted) if mention)


def find_outcomes(comparison: Comparison) -> list[Outcome]:
    """Pair mentions one to one, best match first, and return the outcomes in reading order."""
    gold = set(comparison.gold - comparison.predicted)
    predicted = set(comparison.predicted - comparison.gold)
    right = sorted(comparison.predicted - predicted)
    outcomes = [Outcome("correct", replace(m, score=None), m) for m in right]
    for kind, find_pairs in ("wrong_label", _same_offsets), ("wrong_boundary", _overlapping):
        for target, guess in find_pairs(sorted(gold), sorted(predicted)):
            if target in gold and guess in predicted:
                outcomes.append(Outcome(kind, target, guess))
                gold.remove(target)
                predicted.remove(guess)
    outcomes += [Outcome("missed", mention, None) for mention in sorted(gold)]
    outcomes += [Outcome("spurious", None, mention) for mention in sorted(predicted)]
    outcomes += [Outcome("unjudged", None, mention) for mention in sorted(comparison.unjudged)]
    return sorted(outcomes, key=lambda outcome: (outcome.start, -outcome.end))


def _same_offsets(gold: list[Mention], predicted: list[Mention]) -> list[tuple[Mention, Mention]]:
    guesses_at = defaultdict(list)
    for guess in predicted:
        guesses_at[guess.fragments].append(guess)
    return [(target, guess) for target in gold for guess in guesses_at[target.fragments]]


def _overlapping(gold: list[Mention], predicted: list[Mention]) -> list[tuple[Mention, Mention]]:
    """Pairs that share a label and some text, the closest first. One sweep, for long texts."""
    pairs = []
    targets = set(gold)
    unfinished: list[Mention] = []
    for mention in sorted(gold + predicted):
        unfinished = [other for other in unfinished if other.end > mention.start]
        for other in unfinished:
            if other.label == mention.label and (other in targets) != (mention in targets):
                pairs.append((other, mention) if other in targets else (mention, other))
        unfinished.append(mention)
    return sorted(pairs, key=lambda pair: -_shared_fraction(*pair))


def _shared_fraction(a: Mention, b: Mention) -> float:
    shared = min(a.end, b.end) - max(a.start, b.start)
    return shared / (max(a.end, b.end) - min(a.start, b.start))
