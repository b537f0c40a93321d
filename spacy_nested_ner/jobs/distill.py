"""From a slow teacher and unlabelled text to a fast student. Each finished stage is kept."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from spacy.language import Language
from spacy.training.batchers import minibatch_by_words
from spacy.training.loop import DIR_MODEL_BEST

from ..corpus.converting import blank_pipeline, prepare, write_docs
from ..corpus.passages import Sample, count_words, sample_passages
from ..data.docs import to_doc
from ..data.document import PARTS, Document
from ..data.fingerprints import FINGERPRINT_KEY
from ..errors import NestedNERError
from ..io.options import Options, TextOptions
from ..io.texts import Texts
from ..model.frozen import frozen_layers
from ..pipeline.component import NestedNER
from ..pipeline.loading import load_pipeline, use_gpu
from ..training.estimate import describe_time, frozen_seconds, training_seconds
from ..training.fitting import CACHE, check_not_overwritten, fit
from ..training.lexicon_step import run_lexicon_job
from ..training.recipe import Recipe, count_epochs, fill_config
from ..training.student_vectors import write_student_vectors
from .evaluate import Evaluation, evaluate
from .teacher import Teacher, match_labels

_STUDENT = {"training.max_epochs": 6, "training.dropout": 0.2}
_GOLD_SHARE, _MOST_COPIES = 0.4, 3  # the gold is repeated until it is this share of the words
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.1, 200  # passages for dev and for test, where there is no gold
_FEWEST_PASSAGES = 3
_TIMING_SECONDS = 5


@dataclass(frozen=True)
class Distillation:
    recipe: Recipe  # the student's, and with `teacher_config` the teacher's
    text: Path
    data: Path | None  # annotations
    teacher: str  # a pipeline, or empty to train one
    teacher_config: Path
    corpus: Path
    output: Path
    max_words: int
    options: Options
    teacher_key: str = ""
    text_options: TextOptions = field(default_factory=TextOptions)


class Figures(NamedTuple):
    f1: float | None  # None for a teacher whose own labels are the test set
    words_per_second: float
    megabytes: float


class Result(NamedTuple):
    teacher: Figures
    student: Figures
    evaluation: Evaluation  # of the student


def distill(job: Distillation, log: Callable[[str], None]) -> Result:
    if not (job.data or job.teacher):
        raise NestedNERError("Name annotations (--vars.data), a teacher (--vars.teacher) or both.")
    check_not_overwritten(job.teacher, job.output)
    use_gpu(job.recipe.gpu_id)
    named = load_pipeline(job.teacher) if job.teacher else None  # a wrong name fails at once
    texts, work = Texts(job.text, job.text_options), job.corpus / "distill"
    gold: dict[str, list[Document]] = {part: [] for part in PARTS}
    if job.data:
        gold, account = prepare(job.data, job.corpus, job.recipe.lang, 0, job.options)
        log(account.describe())
    sample = _sample(job, texts, gold, log)

    if named:
        teacher = Teacher(job.teacher, named, sample.passages, job.teacher_key)
        log(_forecast(job, gold, sample, teacher))
    else:
        log(_forecast(job, gold, sample, None))
        log("Training the teacher.")
        trained = _train_teacher(job, work, log)
        teacher = Teacher(trained, load_pipeline(trained), sample.passages)
    log(f"Labelling the text with {teacher.name}.")
    silver = teacher.label(sample.passages, work, log)
    if job.data:
        match_labels(silver, gold["train"], teacher.name, log)
    else:
        gold["test"], gold["dev"], silver = _hold_out(silver)

    log("Training the student.")
    recipe = _write_student_corpus(job, gold, silver, teacher.nlp, work)
    fit(recipe, job.output, log, reuse=True)
    return _compare(job, teacher, gold["test"])


def _sample(
    job: Distillation, texts: Texts, gold: dict[str, list[Document]], log: Callable[[str], None]
) -> Sample:
    held_out = [document.text for document in (*gold["dev"], *gold["test"])]
    sample = sample_passages(texts.strictly(), held_out, job.max_words)
    for note in texts.notes():
        log(note)
    log(
        f"Using {sample.n_words:,} of the {sample.n_words_read:,} words of {job.text} "
        f"(--vars.max_words is {job.max_words:,}, and a repeated passage counts once). Left out "
        f"{sample.n_held_out:,} passage(s) that hold dev or test text."
    )
    if len(sample.passages) < (1 if job.data else _FEWEST_PASSAGES):
        raise NestedNERError(
            f"{job.text} leaves only {len(sample.passages)} passage(s) to learn from. Give more "
            "text, other than that of the dev and test sets, or raise --vars.max_words."
        )
    return sample


def _teacher_recipe(job: Distillation) -> Recipe:
    return replace(job.recipe, config=job.teacher_config, cache=job.output / CACHE)


def _forecast(
    job: Distillation, gold: dict[str, list[Document]], sample: Sample, teacher: Teacher | None
) -> str:
    words = {part: sum(count_words(each.text) for each in gold[part]) for part in PARTS}
    stages = {}
    if teacher:
        a_word = teacher.seconds_a_word
    else:
        config = fill_config(_teacher_recipe(job), lambda note: None)
        a_word = frozen_seconds(config["paths"]["transformer"])
        epochs = count_epochs(job.recipe, config["training"]["max_epochs"], words["train"])
        stages["training the teacher"] = a_word * (words["train"] + words["dev"])
        stages["training the teacher"] += training_seconds(epochs * words["train"], frozen=True)
    stages["labelling"] = a_word * (sample.n_words + words["test"])
    total = sample.n_words + words["train"] * _copies(words["train"], sample.n_words)
    epochs = count_epochs(job.recipe, _STUDENT["training.max_epochs"], total)
    stages["training the student"] = training_seconds(epochs * total, frozen=False)
    parts = ", ".join(f"{describe_time(seconds)} for {name}" for name, seconds in stages.items())
    return (
        f"This will take about {describe_time(sum(stages.values()))} on this CPU: {parts}. If it "
        "is stopped, the same command resumes it."
    )


def _train_teacher(job: Distillation, work: Path, log: Callable[[str], None]) -> str:
    recipe = replace(_teacher_recipe(job), lexicon=str(work / "teacher.lexicon"))
    run_lexicon_job(recipe.train, [], lang=recipe.lang).lexicon.to_disk(recipe.lexicon)
    fit(recipe, job.output / "teacher", log, reuse=True)
    return str(job.output / "teacher" / DIR_MODEL_BEST)


def _hold_out(silver: list[Document]) -> tuple[list[Document], list[Document], list[Document]]:
    """Test, dev and train. Each gets a passage with mentions first, so that all can be scored."""
    marked = [document for document in silver if document.mentions][:_FEWEST_PASSAGES]
    if len(marked) < _FEWEST_PASSAGES:
        raise NestedNERError(
            f"The teacher found mentions in only {len(marked)} passage(s), which leaves nothing "
            "to learn and score. Give more text, or check that the teacher suits it."
        )
    rest = [document for document in silver if not any(document is each for each in marked)]
    size = min(int(len(rest) * _HELD_OUT_SHARE), _MOST_HELD_OUT)
    test, dev, train = rest[:size], rest[size : 2 * size], rest[2 * size :]
    return [marked[0], *test], [marked[1], *dev], [marked[2], *train]


def _copies(gold_words: int, silver_words: int) -> int:
    wanted = silver_words * _GOLD_SHARE / (1 - _GOLD_SHARE) / max(gold_words, 1)
    return min(max(round(wanted), 1), _MOST_COPIES)


def _write_student_corpus(
    job: Distillation,
    gold: dict[str, list[Document]],
    silver: list[Document],
    teacher: Language,
    work: Path,
) -> Recipe:
    # Settings of the transformer are the teacher's alone.
    shared = {
        key: value
        for key, value in job.recipe.overrides.items()
        if "word_embedding" not in key and key not in ("paths.cache", "paths.transformer")
    }
    recipe = replace(
        job.recipe,
        train=work / "train.spacy",
        dev=work / "dev.spacy",
        lexicon=str(work / "lexicon"),
        transformer="",
        overrides=_STUDENT | shared,
    )
    nlp = blank_pipeline(recipe.lang)
    docs = {part: [to_doc(each, nlp) for each in gold[part]] for part in PARTS}
    once = [*docs["train"], *(to_doc(each, nlp) for each in silver)]
    for doc in once[len(docs["train"]) :]:
        doc.user_data[FINGERPRINT_KEY] = None
    # Counted before the gold is repeated, or each of its n-grams would seem to recur.
    write_docs({recipe.train: once})
    run_lexicon_job(recipe.train, [], lang=recipe.lang).lexicon.to_disk(recipe.lexicon)
    gold_words = sum(map(len, docs["train"]))
    repeats = docs["train"] * (_copies(gold_words, sum(map(len, once)) - gold_words) - 1)
    write_docs(
        {recipe.train: once + repeats, recipe.dev: docs["dev"], work / "test.spacy": docs["test"]}
    )
    pipes = (pipe for _, pipe in teacher.pipeline if isinstance(pipe, NestedNER))
    layers = [layer for pipe in pipes for layer in frozen_layers(pipe.model)]
    if layers and not recipe.vectors:
        recipe = replace(recipe, vectors=str(work / "vectors"))
        words = (token.text for doc in once for token in doc)
        write_student_vectors(layers[0], words, recipe.lang, Path(recipe.vectors))
    return recipe


def _compare(job: Distillation, teacher: Teacher, test: list[Document]) -> Result:
    student = str(job.output / DIR_MODEL_BEST)
    figures, evaluations = [], []
    for nlp, key in (teacher.nlp, teacher.key), (load_pipeline(student), None):
        evaluations.append(evaluate(nlp, test, spans_key=key))
        files = nlp.path.rglob("*") if nlp.path else ()
        size = sum(file.stat().st_size for file in files if file.is_file())
        speed = _words_per_second(nlp, test)
        figures.append(Figures(evaluations[-1].report["overall"]["f"], speed, size / 1e6))
    report = evaluations[1].report
    report.update(model=student, data=str(job.corpus / "distill/test.spacy"))
    if not job.data:
        figures[0] = figures[0]._replace(f1=None)
        report["notes"].append(
            f"These scores measure agreement with the teacher, {teacher.name}, which labelled the "
            "dev and test sets. They do not say how often either model is right."
        )
    return Result(figures[0], figures[1], evaluations[1])


def _words_per_second(nlp: Language, documents: list[Document]) -> float:
    n_words, started = 0, time.perf_counter()
    for batch in minibatch_by_words(
        documents, 2000, get_length=lambda each: count_words(each.text)
    ):
        n_words += sum(map(len, nlp.pipe(nlp.tokenizer(each.text) for each in batch)))
        if time.perf_counter() - started > _TIMING_SECONDS:
            break
    return n_words / (time.perf_counter() - started)
