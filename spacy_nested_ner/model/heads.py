"""The registered heads. Each takes Docs and their token vectors, and gives a Chart."""

from collections.abc import Callable
from functools import partial
from typing import Any

from spacy.tokens import Doc
from thinc.api import Model
from thinc.types import Floats2d

from ..lexicon import Lexicon
from .chart import Chart
from .matcher import Matcher
from .network.filtered_head import FilteredChartHead
from .network.head import LossName
from .network.hire_head import HiReHead, Representation
from .network.holistic_head import HolisticHead
from .settings import check_at_least, check_fraction
from .shim import ModuleShim
from .words import TrainingData

HeadModel = Model[tuple[list[Doc], list[Floats2d]], Chart]


def build_filtered_chart_head_v1(
    hidden_width: int = 128,
    attention_width: int = 32,
    loss: LossName = "cross_entropy",
    use_lexicon: bool = True,
    max_width: int | None = None,
    learn_rate_scale: float = 1.0,
) -> HeadModel:
    check_at_least(2, hidden_width=hidden_width, attention_width=attention_width)
    build = partial(
        FilteredChartHead, hidden_width=hidden_width, attention_width=attention_width, loss=loss
    )
    return _head(build, _vector_sizes, use_lexicon, max_width, learn_rate_scale)


def build_holistic_head_v1(
    hidden_width: int = 128,
    loss: LossName = "hinge",
    warm_start: bool = True,
    use_lexicon: bool = True,
    max_width: int | None = None,
    learn_rate_scale: float = 1.0,
) -> HeadModel:
    check_at_least(2, hidden_width=hidden_width)
    build = partial(HolisticHead, hidden_width=hidden_width, loss=loss, warm_start=warm_start)
    return _head(build, _table_sizes, use_lexicon, max_width, learn_rate_scale)


def build_hire_head_v1(
    hidden_width: int = 256,
    alpha: float = 0.4,
    max_level: int | None = None,
    representation: Representation = "hierarchical",
    max_width: int | None = None,
    learn_rate_scale: float = 1.0,
) -> HeadModel:
    check_at_least(1, hidden_width=hidden_width, max_level=max_level)
    check_fraction(alpha=alpha)
    build = partial(
        HiReHead,
        hidden_width=hidden_width,
        alpha=alpha,
        max_level=max_level,
        representation=representation,
    )
    return _head(build, _no_sizes, False, max_width, learn_rate_scale)


def _vector_sizes(lexicon: Lexicon | None) -> dict[str, int]:
    return {"lexicon_width": lexicon.vectors.shape[1] if lexicon else 0}


def _table_sizes(lexicon: Lexicon | None) -> dict[str, int]:
    count, longest = lexicon.ngrams.shape if lexicon else (0, 0)
    return {"n_ngrams": count, "longest_ngram": longest}


def _no_sizes(lexicon: Lexicon | None) -> dict[str, int]:
    return {}


def _head(
    build: Callable,
    lexicon_sizes: Callable,
    use_lexicon: bool,
    max_width: int | None,
    learn_rate_scale: float,
) -> HeadModel:
    check_at_least(1, max_width=max_width)
    check_at_least(0, learn_rate_scale=learn_rate_scale)
    return Model(
        "nested_ner_head",
        _forward,
        init=partial(_init, lexicon_sizes=lexicon_sizes),
        dims={"nI": None},
        shims=[ModuleShim(build, learn_rate_scale)],
        # Functions are not saved, so the settings inside them follow overrides made on loading.
        attrs={
            "prepare": partial(_prepare, use_lexicon=use_lexicon),
            "reach": partial(_reach, max_width=max_width),
            "matcher": Matcher(),
            "n_labels": 0,
            "label_sets": [],
            "longest_gold": 1,
            "dropout_rate": 0.0,
        },
    )


def _prepare(model: HeadModel, data: TrainingData, *, use_lexicon: bool) -> None:
    matcher = Matcher(data.lexicon if use_lexicon and len(data.lexicon.ngrams) else None)
    model.attrs.update(matcher=matcher, n_labels=data.n_labels, label_sets=[], longest_gold=1)


def _init(model: Any, X: Any = None, Y: Any = None, *, lexicon_sizes: Callable) -> None:
    sizes = lexicon_sizes(model.attrs["matcher"].lexicon)
    model.shims[0].build(input_width=model.get_dim("nI"), n_labels=model.attrs["n_labels"], **sizes)


def _reach(model: Any, *, max_width: int | None) -> int:
    return max_width or model.shims[0].module.reach(model.attrs["longest_gold"])


def _forward(
    model: Any, inputs: tuple[list[Doc], list[Floats2d]], is_train: bool
) -> tuple[Chart, Callable]:
    model.shims[0].set_mode(is_train, model.attrs["dropout_rate"])
    chart = Chart(model, *inputs)
    return chart, chart.backprop
