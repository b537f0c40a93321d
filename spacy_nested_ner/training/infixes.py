"""Extra places where the tokenizer splits, so that the model can reach mentions' edges."""

from collections.abc import Callable

from spacy.language import Language
from spacy.tokenizer import Tokenizer
from spacy.util import compile_infix_regex

from ..errors import NestedNERError

Callback = Callable[[Language], object]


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
