"""`nested-ner train`: read, train, score, and compare with the model before, in a few lines."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from ..corpus.checks.run import check
from ..corpus.passages import count_words
from ..data.document import Document
from ..errors import NestedNERError, NestedNERWarning
from ..evaluation.difference import BETTER, NOISE, WORSE
from ..evaluation.tables import format_interval, format_report
from ..files import check_outputs, lock
from ..io.options import Options
from ..training.settings import (
    BEST,
    CORPUS,
    PREVIOUS,
    SETTINGS_FILE,
    TRAINING,
    Settings,
    save_settings,
    split_files,
)
from ..training.train import check_settings, train
from .compare import compare, write_contest
from .evaluate import evaluate, read_gold, write_evaluation
from .preparing import prepare_corpus

LOG, METRICS = TRAINING / "train.log", TRAINING / "metrics.json"
ERRORS, CHANGES = TRAINING / "errors.html", TRAINING / "changes.html"
_SMALL_CORPUS_WORDS = 250_000
_LEARNED_NOTHING_BELOW = 0.01
_MOST_NOTES = 6


class Console:
    """Everything goes to the log file, and a bounded part of it to the terminal."""

    def __init__(self, file: TextIO, show: Callable[[str], None]) -> None:
        self.file, self._show, self._n_notes = file, show, 0

    def log(self, text: str) -> None:
        print(text, file=self.file, flush=True)

    def show(self, text: str) -> None:
        self.log(text)
        self._show(text)

    def show_first(self, lines: Sequence[str], count: int) -> None:
        for line in lines[:count]:
            self._show(line)
        if len(lines) > count:
            self._show(f"  and {len(lines) - count} more lines in {LOG}")

    def note(self, text: str) -> None:
        self._n_notes += 1
        self.log(text)
        if self._n_notes <= _MOST_NOTES:
            self._show(" ".join(text.split()))


def run_round(settings: Settings, show: Callable[[str], None]) -> None:
    """In the working directory, which remembers the settings."""
    check_settings(settings, TRAINING)
    inputs = [settings.data, settings.text, settings.terms, settings.base]
    check_outputs([CORPUS, TRAINING], inputs, folders=True)
    check_outputs([LOG, METRICS, ERRORS, CHANGES, SETTINGS_FILE], inputs)
    with lock(TRAINING), LOG.open("w", encoding="utf-8", errors="backslashreplace") as file:
        console = Console(file, show)
        with _warnings_to(console):
            splits = _read(settings, console)
            save_settings(settings)  # now, so that `nested-ner train` alone resumes a broken run
            console.show(
                f"\nTraining the config {settings.config} for the language {settings.lang}."
            )
            train(settings, split_files(), TRAINING, console.note, table=file, corpus=CORPUS)
            f1 = _score(console)
            if (TRAINING / PREVIOUS).exists():
                _compare(console)
        console.show(f"\nThe model is {TRAINING / BEST}, its errors {ERRORS}, and the log {LOG}.")
        n_words = sum(count_words(document.text) for document in splits["train"])
        for line in advise(settings, f1, n_words):
            console.show(line)
        console.show(
            "Next: `nested-ner suggest TEXTS next.jsonl --to TOOL` picks texts to annotate,"
        )
        console.show("  and `nested-ner apply TEXTS mentions.csv` uses the model.")


def advise(settings: Settings, f1: float, n_words: int) -> Iterator[str]:
    if f1 < _LEARNED_NOTHING_BELOW:
        yield "The model learned nothing. Run `nested-ner check`, annotate more, or raise --epochs."
    is_default = settings.config in ("default", "configs/default.cfg")
    if is_default and not (settings.transformer or settings.base) and n_words < _SMALL_CORPUS_WORDS:
        yield (
            "On so small a corpus `--config frozen` is usually several points better, with a "
            "download and slower prediction."
        )


def _read(settings: Settings, console: Console) -> dict[str, list[Document]]:
    splits, report = prepare_corpus(settings, CORPUS)
    console.show(f"Read {settings.data}")
    console.log(report.describe(verbose=True))
    reasons = [line for line in report.describe().splitlines() if not line.startswith(" " * 6)]
    console.show_first(reasons, 12)
    sizes = (
        f"{name} {len(documents):,} ({sum(len(each.mentions) for each in documents):,})"
        for name, documents in splits.items()
    )
    console.show(f"Documents (and mentions): {', '.join(sizes)}")
    checked = check(*split_files().values(), lang=settings.lang, options=Options())
    console.log(f"\n{checked}")
    console.show_first([f"{each.title}: {len(each.places):,}" for each in checked.findings], 4)
    return splits


def _score(console: Console) -> float:
    evaluation = evaluate(TRAINING / BEST, read_gold(split_files()["test"]))
    report = evaluation.report
    write_evaluation(evaluation, METRICS, ERRORS)
    console.log("\n".join([format_report(report), *report["notes"]]))
    console.show(f"\nTest {_describe_score(report)}")
    console.show_first([f"  {note}" for note in report["notes"]], 3)
    return report["overall"]["f"]


def _describe_score(report: dict[str, Any]) -> str:
    overall, interval = report["overall"], report["intervals"]["overall"]
    spread = f"95% interval {format_interval(interval)}" if interval else "too few for an interval"
    return (
        f"F1: {100 * overall['f']:.1f} ({spread}), precision {100 * overall['p']:.1f}, recall "
        f"{100 * overall['r']:.1f}, on {overall['support']:,} mentions in "
        f"{report['documents']['scored']:,} documents"
    )


def _compare(console: Console) -> None:
    """Both models on today's test set. The last round's score is from other text."""
    try:
        result = compare(TRAINING / PREVIOUS, TRAINING / BEST, read_gold(split_files()["test"]))
    except NestedNERError as error:
        console.show(f"The previous model is not compared. {error}".splitlines()[0])
        return
    write_contest(result, None, CHANGES)
    row, count = result.report["overall"], result.report["documents"]["compared"]
    console.show(
        f"\nOn the same {count:,} test documents, the previous model has F1 {100 * row['a']:.1f} "
        f"and this one {100 * row['b']:.1f}."
    )
    verdicts = {
        BETTER: "better, by more than noise",
        WORSE: "worse, by more than noise",
        NOISE: "within the noise",
    }
    verdict = "these documents cannot tell that from noise"
    if row["verdict"] in verdicts:
        verdict = (
            f"{verdicts[row['verdict']]} (95% interval {format_interval(row['interval'], '+')})"
        )
    console.show(f"The change is {100 * row['difference']:+.1f}: {verdict}. See {CHANGES}.")
    console.log("\n".join(result.report["notes"]))
    console.show_first([f"  {note}" for note in result.report["notes"]], 3)
    if row["verdict"] == WORSE:
        console.show(
            f"To go back, delete {TRAINING / BEST}, and give {TRAINING / PREVIOUS} its name."
        )


@contextmanager
def _warnings_to(console: Console) -> Iterator[None]:
    def write(message: Warning | str, category: type[Warning], *place: Any) -> None:
        (console.note if category is NestedNERWarning else console.log)(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.showwarning = write  # type: ignore[assignment]
        yield
