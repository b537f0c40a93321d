"""`nested-ner train`: read, train, score, and compare with the model before, in a few lines."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from ..corpus.checking import check
from ..corpus.passages import count_words
from ..data.document import Document
from ..errors import NestedNERError, NestedNERWarning
from ..evaluation.metrics import BETTER, NOISE, WORSE
from ..evaluation.reporting import format_count, format_f1, format_interval, format_report
from ..files import check_outputs, lock
from ..io.options import Options
from ..training.config import find_segmentation
from ..training.settings import (
    BEST,
    CORPUS,
    PREVIOUS,
    SETTINGS_FILE,
    TRAINING,
    Settings,
    load_settings,
    save_settings,
    split_files,
)
from ..training.train import check_settings, read_dev_f1, train
from .compare import WITHHELD, compare, write_comparison
from .evaluate import evaluate, read_gold, write_evaluation, write_results
from .preparing import prepare_corpus
from .validation import cross_validate

LOG, METRICS = TRAINING / "train.log", TRAINING / "metrics.json"
ERRORS, CHANGES = TRAINING / "errors.html", TRAINING / "changes.html"
FOLDS = TRAINING / "folds.json"
_NEXT = (
    "To pick more texts to annotate: nested-ner suggest TEXTS next.jsonl --to doccano",
    "To use the model: nested-ner apply TEXTS mentions.csv",
)
_VERDICTS = {
    BETTER: "better, by more than noise",
    WORSE: "worse, by more than noise",
    NOISE: "within the noise",
}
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
        elif self._n_notes == _MOST_NOTES + 1:
            self._show(f"There are more notes in {LOG}.")


def run_round(settings: Settings, folds: int, show: Callable[[str], None]) -> None:
    """In the working directory, which remembers the settings."""
    check_settings(settings, TRAINING)
    inputs = [settings.data, settings.text, settings.terms, settings.base]
    check_outputs([CORPUS, TRAINING], inputs, folders=True)
    check_outputs([LOG, METRICS, ERRORS, CHANGES, FOLDS, SETTINGS_FILE], inputs)
    with lock(TRAINING), _open_console(show) as console:
        splits = _read(settings, console)
        files = {name: path for name, path in split_files().items() if splits[name]}
        _check(settings, files, console)
        with _remembering(settings):
            console.show(f"\nTraining, with --config {settings.config} --lang {settings.lang}")
            if folds:
                _cross_validate(settings, [*chain(*splits.values())], folds, console)
            model = train(
                settings, files, TRAINING, console.note, table=console.file, corpus=CORPUS
            )
        _score(files.get("test"), console)
        console.show(f"\nThe model is {model}, and the log {LOG}.")
        n_words = sum(count_words(document.text) for document in splits["train"])
        for line in (*advise(settings, read_dev_f1(model), n_words), *_NEXT):
            console.show(line)


def advise(settings: Settings, f1: float, n_words: int) -> Iterator[str]:
    if f1 < _LEARNED_NOTHING_BELOW:
        yield "The model learned nothing. Run `nested-ner check`, annotate more, or raise --epochs."
    is_default = settings.config in ("default", "configs/default.cfg")
    if is_default and not (settings.transformer or settings.base) and n_words < _SMALL_CORPUS_WORDS:
        yield "On a small corpus `--config subword` usually scores higher, nearly as fast."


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
    return splits


def _check(settings: Settings, files: dict[str, Path], console: Console) -> None:
    checked = check(
        *files.values(),
        lang=settings.lang,
        options=Options(),
        tokenizer=find_segmentation(settings),
    )
    console.log(f"\n{checked}")
    console.show_first([f"{each.title}: {len(each.places):,}" for each in checked.findings], 4)


@contextmanager
def _remembering(settings: Settings) -> Iterator[None]:
    """From the start, so that `nested-ner train` resumes a broken run. Refused ones are undone."""
    before = load_settings()
    save_settings(settings)
    try:
        yield
    except NestedNERError:
        save_settings(before)
        raise


def _cross_validate(
    settings: Settings, documents: list[Document], folds: int, console: Console
) -> None:
    report = cross_validate(settings, documents, folds, TRAINING, console.log)
    write_results(report, FOLDS, str, None)
    console.log(format_report(report))
    console.show(f"Over {folds} folds, {_describe_score(report)}. See {FOLDS}.")


def _score(test: Path | None, console: Console) -> None:
    if test is None:
        for stale in METRICS, ERRORS, CHANGES:  # they would describe an earlier model
            stale.unlink(missing_ok=True)
        console.show("\nThere is no test set to score the model on.")
        return
    evaluation = evaluate(TRAINING / BEST, read_gold(test))
    report = evaluation.report
    write_evaluation(evaluation, METRICS, ERRORS)
    console.log("\n".join([format_report(report), *report["notes"]]))
    console.show(f"\nTest {_describe_score(report)}. See {ERRORS}.")
    console.show_first([f"  {note}" for note in report["notes"]], 3)
    if (TRAINING / PREVIOUS).exists():
        _compare(test, console)


def _describe_score(report: dict[str, Any]) -> str:
    overall, documents = report["overall"], format_count(report["documents"]["scored"], "document")
    return f"{format_f1(report)}, on {format_count(overall['support'], 'mention')} in {documents}"


def _compare(test: Path, console: Console) -> None:
    """Both models on today's test set. The last round's score is from other text."""
    try:
        result = compare(TRAINING / PREVIOUS, TRAINING / BEST, read_gold(test))
    except NestedNERError as error:
        CHANGES.unlink(missing_ok=True)
        console.show(f"The previous model is not compared. {error}".splitlines()[0])
        return
    write_comparison(result, None, CHANGES)
    row, count = result.report["overall"], result.report["documents"]["compared"]
    if row["verdict"] == WITHHELD:
        console.show("\nThe previous model was trained on the test set, so it cannot be compared.")
        return
    console.show(
        f"\nOn the same {format_count(count, 'test document')}, the previous model has F1 "
        f"{100 * row['a']:.1f} and this one {100 * row['b']:.1f}."
    )
    verdict = f"there are {row['verdict']} to tell that from noise"
    if row["verdict"] in _VERDICTS:
        verdict = (
            f"{_VERDICTS[row['verdict']]} (95% interval {format_interval(row['interval'], '+')})"
        )
    console.show(f"The change is {100 * row['difference']:+.1f}: {verdict}. See {CHANGES}.")
    console.log("\n".join(result.report["notes"]))
    console.show_first([f"  {note}" for note in result.report["notes"]], 3)
    if row["verdict"] == WORSE:
        console.show(
            f"To go back, delete {TRAINING / BEST}, and give {TRAINING / PREVIOUS} its name."
        )


@contextmanager
def _open_console(show: Callable[[str], None]) -> Iterator[Console]:
    """It also takes the warnings, of which it shows only ours."""

    def write(message: Warning | str, category: type[Warning], *place: Any) -> None:
        (console.note if category is NestedNERWarning else console.log)(f"Warning: {message}")

    with (
        LOG.open("w", encoding="utf-8", errors="backslashreplace") as file,
        warnings.catch_warnings(),
    ):
        console, warnings.showwarning = Console(file, show), write  # type: ignore[assignment]
        yield console
