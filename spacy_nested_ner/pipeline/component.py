"""The nested_ner component."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc
from spacy.training import Example, validate_examples, validate_get_examples
from spacy.vocab import Vocab
from thinc.api import Optimizer, set_dropout_rate

from .._compat import Rehearsable
from ..data.fingerprints import doc_fingerprint
from ..data.fragments import DiscontinuousSpan
from ..errors import NestedNERError, NestedNERWarning
from ..lexicon import Lexicon, build_lexicon
from ..model.features import Words
from ..model.gold import Gold
from ..model.nested import NestedModel
from .calibration import Calibration
from .targets import Unreachable, check_gold_is_under, gold_labels, read_gold
from .terms import load_terms
from .writing import Prediction, rule_mentions, write_ents, write_mentions

FORMAT_VERSION = 1


class NestedNER(Rehearsable, TrainablePipe):
    """Finds nested entities and writes them to `doc.spans[spans_key]`."""

    model: NestedModel

    def __init__(
        self,
        vocab: Vocab,
        model: NestedModel,
        name: str,
        *,
        scorer: Callable | None,
        **settings: Any,
    ) -> None:
        threshold = settings["threshold"]
        if threshold is not None and not 0 <= threshold <= 1:
            raise NestedNERError(f"The threshold is {threshold}. It must be from 0 to 1, or null.")
        self.vocab, self.model, self.name, self.scorer = vocab, model, name, scorer
        self.cfg = {
            **settings,
            "configured": settings,
            "labels": [],
            "calibration": list(Calibration()),
            "format_version": FORMAT_VERSION,
        }
        self._already_told: set[str] = set()

    @property
    def key(self) -> str:
        return self.cfg["spans_key"]

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.cfg["labels"])

    @property
    def label_data(self) -> list[str]:
        return list(self.labels)

    def add_label(self, label: str) -> int:
        """Add a label, also to a trained model. Return 0 if it was there already, else 1."""
        if not isinstance(label, str) or not label:
            raise NestedNERError(f"A label must be a string that is not empty, not {label!r}.")
        if label in self.cfg["labels"]:
            return 0
        self.cfg["labels"].append(label)
        self.vocab.strings.add(label, allow_transient=False)  # type: ignore[call-arg]
        self.model.resize(len(self.labels))
        return 1

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: list[str] | None = None,
        lexicon: str | Path | None = None,
        cache: str | Path | None = None,
        terms: str | Path | None = None,
    ) -> None:
        """Size the model from the examples. Without a lexicon file, build one from their words."""
        validate_get_examples(get_examples, "NestedNER.initialize")
        examples = list(get_examples())
        partial_keys = [self.cfg["unannotated_spans_key"], self.cfg["incorrect_spans_key"]]
        check_gold_is_under(self.key, examples, ignored=partial_keys)
        for label in [*(labels or ()), *gold_labels(examples, self.key)]:
            self.add_label(label)
        if not self.labels:
            raise NestedNERError(
                f'{self.name} has no labels: the examples have no spans in doc.spans["{self.key}"].'
                " Pass annotated examples to nlp.initialize, or call add_label first."
            )
        docs = [example.predicted for example in examples]
        built = Lexicon.from_disk(lexicon) if lexicon else _lexicon_of(docs)
        listed = load_terms(Path(terms), nlp or Language(self.vocab)) if terms else {}
        self.model.build_from(docs, built, len(self.labels), Path(cache) if cache else None, listed)
        self.cfg["calibration"] = list(Calibration())
        self._already_told.clear()
        self.survey(examples)

    def survey(self, examples: Sequence[Example]) -> None:
        """Make room for all that a whole corpus has, and warn of what cannot be learned."""
        for label in gold_labels(examples, self.key):
            self.add_label(label)
        self._gold(examples, "the training data", is_corpus=True)

    def predict(self, docs: Iterable[Doc]) -> list[Prediction]:
        docs = list(docs)
        calibrated, labels = Calibration(*self.cfg["calibration"]).apply, self.cfg["labels"]
        rules = [rule_mentions(doc, self.cfg["rules_spans_key"]) for doc in docs]
        found = self.model.predict(docs).decode(
            self._raw_threshold(),
            [[rule[:2] for rule in own] for own in rules],
            tree_only=self.cfg["tree_only"],
        )
        return [
            [
                *own,
                *((e[0], e[1], labels[k], calibrated(p)) for e, k, p in mentions if len(e) == 2),
                *(
                    DiscontinuousSpan(
                        tuple(zip(e[::2], e[1::2], strict=True)), labels[k], calibrated(p)
                    )
                    for e, k, p in mentions
                    if len(e) > 2
                ),
            ]
            for own, mentions in zip(rules, found, strict=True)
        ]

    def set_annotations(self, docs: Iterable[Doc], scores: Sequence[Prediction]) -> None:
        for doc, mentions in zip(docs, scores, strict=True):
            write_mentions(doc, self.key, mentions)
            if self.cfg["set_ents"] != "off":
                write_ents(doc, mentions, self.cfg["set_ents"])

    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        losses = {} if losses is None else losses
        losses.setdefault(self.name, 0.0)
        examples = list(examples)
        validate_examples(examples, "NestedNER.update")
        if not any(len(example.predicted) for example in examples):
            return losses
        for label in gold_labels(examples, self.key):
            self.add_label(label)
        self.cfg["calibration"] = list(Calibration())  # it was fitted to the old weights
        annotated = (each.reference for each in examples if self.key in each.reference.spans)
        self.model.trained_on.update(filter(None, map(doc_fingerprint, annotated)))
        set_dropout_rate(self.model, drop)
        chart, backprop = self.model.begin_update([example.predicted for example in examples])
        loss, gradient = self.get_loss(examples, chart)
        backprop(gradient)
        if sgd:
            self.finish_update(sgd)
        losses[self.name] += loss
        return losses

    def rehearse(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
        **_: Any,
    ) -> dict[str, float]:
        """Learn, on raw text, what the model predicted when nlp.resume_training() was called."""
        losses = {} if losses is None else losses
        losses.setdefault(self.name, 0.0)
        docs = [example.predicted for example in examples]
        if self.initial_model is None or self.model.listens:
            warnings.warn(
                f"{self.name} did not rehearse. Call nlp.resume_training() first, and give it an "
                "encoder of its own (nlp.replace_listeners) if it shares one.",
                NestedNERWarning,
                stacklevel=2,
            )
        elif Words(docs):
            gold = self.initial_model.predict(docs).as_gold(self._raw_threshold(), len(self.labels))
            self.cfg["calibration"] = list(Calibration())
            set_dropout_rate(self.model, drop)
            chart, backprop = self.model.begin_update(docs)
            loss: Any = chart.loss(gold)
            backprop(loss)
            if sgd:
                self.finish_update(sgd)
            losses[self.name] += loss.item()
        return losses

    def get_loss(self, examples: Iterable[Example], scores: Any) -> tuple[float, Any]:
        """The loss for the output of `model.begin_update`, and what its callback needs."""
        loss = scores.loss(self._gold(list(examples), "a training batch"))
        return loss.item(), loss

    def from_bytes(self, bytes_data: bytes, *, exclude: Sequence[str] = ()) -> "NestedNER":
        with self._loading(f"the bytes of {self.name}"):
            return super().from_bytes(bytes_data, exclude=exclude)

    def from_disk(self, path: str | Path, *, exclude: Sequence[str] = ()) -> "NestedNER":
        with self._loading(str(path)):
            super().from_disk(path, exclude=exclude)
            if "cfg" not in exclude and not (Path(path) / "cfg").exists():
                raise FileNotFoundError(Path(path) / "cfg")  # spaCy passes over this in silence
        return self

    @contextmanager
    def _loading(self, source: str) -> Iterator[None]:
        configured = self.cfg["configured"]
        with _explained(source, self.cfg):
            yield
        # A setting that differs from the saved pipeline's config is an override, and it wins.
        saved = self.cfg["configured"]
        self.cfg.update({k: value for k, value in configured.items() if value != saved.get(k)})
        self.cfg["configured"] = configured
        for label in self.labels:
            self.vocab.strings.add(label, allow_transient=False)  # type: ignore[call-arg]

    def _raw_threshold(self) -> float | None:
        threshold = self.cfg["threshold"]
        return None if threshold is None else Calibration(*self.cfg["calibration"]).undo(threshold)

    def _gold(self, examples: Sequence[Example], among: str, is_corpus: bool = False) -> list[Gold]:
        unreachable = Unreachable()
        gold = read_gold(examples, self.cfg, self.model, unreachable, is_corpus=is_corpus)
        unreachable.warn(among, self._already_told)
        return gold


def _lexicon_of(docs: Sequence[Doc]) -> Lexicon:
    return build_lexicon(
        lambda: (([token.lower_ for token in doc if not token.is_space], None) for doc in docs)
    )


def _check_version(cfg: Mapping[str, Any]) -> None:
    if cfg["format_version"] > FORMAT_VERSION:
        raise NestedNERError(
            f"It has format {cfg['format_version']}, which is newer than this release reads "
            f"({FORMAT_VERSION}). Upgrade spacy-nested-ner."
        )


@contextmanager
def _explained(source: str, cfg: Mapping[str, Any]) -> Iterator[None]:
    """Name the source and the cure, whichever library fails on it."""
    try:
        try:
            yield
        finally:  # a newer format explains any other failure
            _check_version(cfg)
    except NestedNERError as error:
        raise NestedNERError(f"Cannot load {source}. {error}") from None
    except (ValueError, TypeError, LookupError, RuntimeError, OSError) as error:
        raise NestedNERError(
            f"Cannot load {source}: it is damaged, or the config does not describe the model that "
            f"was saved. Undo any override of the model's sizes, or install or copy the pipeline "
            f"again. The cause: {type(error).__name__}: {error}"
        ) from error
