"""Infix rules that would put mentions on token edges."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import regex
from spacy.tokenizer import Tokenizer
from spacy.util import compile_infix_regex

from ..converting import blank_pipeline
from .alignment import Gold, measure

MAX_RULES = 8
_LETTER = r"[^\W\d_]"
_UNSPACED = r"[\u3040-\u3098\u309b-\u30ff\u3400-\u9fff]"  # kana and Han, without their marks
# Two characters that are read as one, or a joiner and what it joins.
_INSEPARABLE = regex.compile(r"\X|.\p{M}|[\u200c\u200d].", regex.DOTALL)
# A mark is part of its letter, but the one that makes a symbol an emoji is not.
_PART_OF_LETTER = regex.compile(r"(?![\ufe0e\ufe0f\u20e3])\p{M}")


class Advice(NamedTuple):
    rules: list[str]
    lost_before: int
    lost_after: int
    extra_tokens: float  # as a share of those before


def advise(parts: Sequence[Gold], lang: str) -> Advice | None:
    """The rules that most cuts need, with their effect measured by tokenising again."""
    needed = Counter(
        _rule(*aligned.document.text[cut - 1 : cut + 1])
        for gold in parts
        for aligned, mention in gold
        for cut in aligned.cuts(mention)
    )
    # A rule for a rare cut is likelier to follow a slip than a convention.
    rules = [r for r, count in needed.most_common() if r and count * 100 >= needed.total()]
    if not rules:
        return None
    nlp = blank_pipeline(lang)
    if not isinstance(nlp.tokenizer, Tokenizer):
        return None
    rules = rules[:MAX_RULES]
    # Ours go last, so that an infix that spaCy already splits off stays whole.
    infixes = compile_infix_regex([*(nlp.Defaults.infixes or ()), *rules])
    nlp.tokenizer.infix_finditer = infixes.finditer
    again = [measure(gold.name, gold.documents, nlp) for gold in parts]
    before, after = (sum(gold.off_edges for gold in each) for each in (parts, again))
    extra = sum(gold.tokens for gold in again) / sum(gold.tokens for gold in parts) - 1
    return Advice(rules, before, after, extra) if after < before else None


def _rule(left: str, right: str) -> str | None:
    if _INSEPARABLE.fullmatch(left + right):
        return None
    if left.islower() and right.isupper() and (left + right).isascii():
        return "(?<=[a-z])(?=[A-Z])"
    kinds = _kind(left), _kind(right)
    # Nothing tells such a cut from the inside of any other word or number.
    if kinds in ((_LETTER, _LETTER), (r"\d", r"\d")):
        return None
    if _PART_OF_LETTER.match(left) and kinds[1] == _LETTER:
        return None
    return "(?<={})(?={})".format(*kinds)


def _kind(character: str) -> str:
    classes = (kind for kind in (_UNSPACED, _LETTER, r"\d") if re.match(kind, character))
    # A config would read a dollar sign as the start of a variable.
    return next(classes, r"\x24" if character == "$" else re.escape(character))
