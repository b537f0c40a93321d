"""Words a second and peak memory of `apply` and `lexicon`, with one process, two, and Ray.

    python benchmarks/collections_speed.py corpus/train.spacy --model training/model-best

The text is the corpus over and over, with a fifth of its words drawn anew each time and some
invented, so that words and n-grams keep appearing as in a real collection. `apply` reads it as
JSON Lines and `lexicon` as tokenised .spacy files. Each row is the whole command in a fresh
process, with one thread a process. Start-up is the same command's time on a tiny input. Memory
is the peak over all its processes of their summed proportional set size, so it needs Linux.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from spacy.strings import StringStore
from spacy.tokens import DocBin

from spacy_nested_ner.io.texts import read_texts

WORKERS = {
    "1": ["--n-process", "1"],
    "2": ["--n-process", "2"],
    "ray": ["--ray", "--n-process", "2"],
}
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
DOCUMENT_WORDS = 250  # about an abstract
SHARD_DOCUMENTS = 1000
REDRAWN, INVENTED = 0.2, 0.08


def generate(corpus: Path, n_words: int) -> Iterator[tuple[list[str], list[str], list[bool]]]:
    """Documents as words, tags and spaces."""
    words, tags, spaces = [], [], []
    for document in read_texts(corpus):
        text, tokens = document.text + " ", document.tokens or ()
        words += [text[start:end] for start, end in tokens]
        tags += document.tags or [""] * len(tokens)
        spaces += [text[end].isspace() for _, end in tokens]
    rng = np.random.default_rng(0)
    for start in range(0, n_words, DOCUMENT_WORDS):
        places = np.arange(start, min(start + DOCUMENT_WORDS, n_words)) % len(words)
        drawn = [words[place] for place in places]
        chance = rng.random(len(places))
        for at in np.flatnonzero(chance < REDRAWN):
            other = words[rng.integers(len(words))]
            if drawn[at].isalnum() and other.isalnum():  # punctuation keeps its place
                drawn[at] = f"q{int(1e6 ** rng.random()):x}" if chance[at] < INVENTED else other
        yield drawn, [tags[place] for place in places], [spaces[place] for place in places]


def write_inputs(corpus: Path, n_words: int, folder: Path) -> Path:
    (folder / "tokens").mkdir(parents=True)
    shard = []
    with (folder / "text.jsonl").open("w") as file:
        for number, (words, tags, spaces) in enumerate(generate(corpus, n_words), 1):
            text = "".join(word + " " * space for word, space in zip(words, spaces, strict=True))
            print(json.dumps({"id": number, "text": text}), file=file)
            shard.append((words, tags, spaces))
            if len(shard) == SHARD_DOCUMENTS or number * DOCUMENT_WORDS >= n_words:
                write_shard(shard, folder / "tokens" / f"{number:09}.spacy")
                shard = []
    return folder


def write_shard(documents: list[tuple[list[str], list[str], list[bool]]], path: Path) -> None:
    # Filled directly, because building Docs would take longer than the job that is measured.
    docbin, strings = DocBin(attrs=["ORTH", "TAG"]), StringStore()
    for words, tags, spaces in documents:
        docbin.tokens.append(
            np.array([[*map(strings.add, each)] for each in (words, tags)], "u8").T
        )
        docbin.spaces.append(np.array(spaces)[:, None])
        docbin.strings.update(words, tags)
        docbin.cats.append({})
        docbin.flags.append({})
        docbin.span_groups.append(b"")
    docbin.to_disk(path)


def measure(arguments: list[object]) -> tuple[float, float, float]:
    """Seconds on the clock, CPU seconds of the main process, and peak megabytes."""
    command = [sys.executable, "-m", "spacy_nested_ner", *map(str, arguments)]
    with tempfile.TemporaryFile() as log:
        started, peak, cpu = time.perf_counter(), 0, 0.0
        process = psutil.Popen(command, stdout=log, stderr=log, env=os.environ | ONE_THREAD)
        while process.poll() is None:
            with suppress(psutil.Error):  # a process ended between two looks
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
                cpu = sum(process.cpu_times()[:2])
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                process.wait(0.25)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read().decode()}")
    return time.perf_counter() - started, cpu, peak / 1e6


def command_line(job: str, folder: Path, args: argparse.Namespace) -> list[object]:
    if job == "apply":
        return ["apply", args.model, folder / "text.jsonl", folder / "mentions.csv"]
    return ["lexicon", folder / "tokens", folder / "lexicon", "--kind", job]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path, help="a .spacy file; tag kinds need its tags")
    parser.add_argument("--model", help="the pipeline for `apply`, which is left out without one")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--workers", nargs="+", choices=WORKERS, default=list(WORKERS))
    parser.add_argument("--kinds", nargs="*", default=["word-pmi"], help="lexicon kinds")
    args = parser.parse_args()
    tagged = any(document.tags for document in read_texts(args.corpus))
    if not tagged and any(kind.startswith("tag-") for kind in args.kinds):
        parser.error(f"{args.corpus} has no tags. Add them with `nested-ner tag`.")
    print("| Job | Words | Workers | Seconds | Main CPU s | Words/s | After start-up | Peak MB |")
    print("|---|--:|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        tiny = write_inputs(args.corpus, DOCUMENT_WORDS, Path(scratch, "tiny"))
        inputs = {n: write_inputs(args.corpus, n, Path(scratch, str(n))) for n in set(args.sizes)}
        for job in args.kinds + ["apply"] * bool(args.model):
            for workers in args.workers:
                start_up, _, _ = measure(command_line(job, tiny, args) + WORKERS[workers])
                for size, folder in sorted(inputs.items()):
                    seconds, cpu, peak = measure(command_line(job, folder, args) + WORKERS[workers])
                    # A small difference of two timings is noise.
                    net = f"{size / (seconds - start_up):,.0f}" if seconds > start_up + 1 else "-"
                    print(
                        f"| {job} | {size:,} | {workers} | {seconds:.1f} | {cpu:.1f} "
                        f"| {size / seconds:,.0f} | {net} | {peak:,.0f} |",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
