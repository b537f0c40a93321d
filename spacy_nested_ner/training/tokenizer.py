"""Extra places where the tokenizer splits, so that the model can reach mentions' edges."""

from collections.abc import Callable

from spacy.language import Language
from spacy.tokenizer import Tokenizer
from spacy.util import compile_infix_regex
from thinc.api import Config

from ..corpus.checks.alignment import measure
from ..corpus.checks.tokenizer import advise
from ..corpus.converting import blank_pipeline
from ..corpus.reading import read_documents
from ..errors import NestedNERError
from ..io.options import Options
from ..io.report import Report
from .recipe import Recipe

# Users' tokens change only for a gain that would show in the score.
_LEAST_SHARE_SAVED = 0.002
_LEAST_SAVED = 5
_STOCK = {"@tokenizers": "spacy.Tokenizer.v1"}
Callback = Callable[[Language], object]


def fit_tokenizer(config: Config, recipe: Recipe, log: Callable[[str], None]) -> None:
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
    log(
        f"The tokenizer gets {len(advice.rules)} more infix rule(s), which put {saved:,} training "
        "mentions on token edges. --vars.tokenizer stock leaves it as it is."
    )


def create_add_infixes_v1(infixes: list[str], first: Callback | None = None) -> Callback:
    """For [initialize.before_init]. That slot holds one callback, so `first` takes another."""

    def add_infixes(nlp: Language) -> Language:
        if first is not None:
            first(nlp)
        if not isinstance(nlp.tokenizer, Tokenizer):
            raise NestedNERError(
                f"The {nlp.lang!r} tokenizer has no infix rules. Remove [initialize.before_init]."
            )
        own = nlp.tokenizer.infix_finditer
        # Ours go last, so that an infix that is split off already stays whole.
        rules = [own.__self__.pattern, *infixes] if own else infixes  # type: ignore[attr-defined]
        nlp.tokenizer.infix_finditer = compile_infix_regex(rules).finditer
        return nlp

    return add_infixes
