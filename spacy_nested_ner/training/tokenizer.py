"""Fits the tokenizer to the edges of the training mentions."""

from collections.abc import Callable

from thinc.api import Config

from ..corpus.checks.alignment import measure
from ..corpus.checks.tokenizer import advise
from ..corpus.converting import blank_pipeline
from ..corpus.reading import read_documents
from ..corpus.report import Report
from ..io.options import Options
from .recipe import Recipe

# Users' tokens change only for a gain that would show in the score.
_LEAST_SHARE_SAVED = 0.002
_LEAST_SAVED = 5
_STOCK = {"@tokenizers": "spacy.Tokenizer.v1"}


def fit_tokenizer(config: Config, recipe: Recipe, say: Callable[[str], None]) -> None:
    if config["nlp"].get("tokenizer", _STOCK) != _STOCK:
        return
    records = read_documents(recipe.train, Options(), Report())
    records = records[: config["corpora"]["train"].get("limit") or None]
    gold = measure("train", records, blank_pipeline(recipe.lang))
    advice = advise([gold], recipe.lang)
    if advice is None:
        return
    saved = advice.lost_before - advice.lost_after
    if saved < max(_LEAST_SAVED, _LEAST_SHARE_SAVED * len(gold)):
        return
    config["initialize"]["before_init"] = {
        "@callbacks": "spacy-nested-ner.add_infixes.v1",
        "infixes": advice.rules,
        "first": config["initialize"].get("before_init"),
    }
    say(
        f"The tokenizer gets {len(advice.rules)} more infix rule(s), which put {saved:,} training "
        "mentions on token edges. --vars.tokenizer stock leaves it as it is."
    )
