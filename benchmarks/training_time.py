"""CPU time until the default config reaches a peer's best dev score.

    OMP_NUM_THREADS=1 python benchmarks/training_time.py runs/genia runs/genia-finder

Both clocks start with the process, and include the scoring of the dev set as they go.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import spacy

from spacy_nested_ner._compat import quick_msgpack
from spacy_nested_ner.training.settings import Settings, split_files
from spacy_nested_ner.training.train import train


@spacy.registry.loggers("benchmarks.stop_at")
def stop_at(score: float) -> Callable:
    def log_step(info: dict[str, Any] | None) -> None:
        if info is not None and info["score"] >= score:
            print(f"nested_ner: {info['score']:.1%} after {time.process_time():.0f} s")
            sys.exit()

    return lambda *_: (log_step, lambda: None)


def main(ours: Path, peer: Path) -> None:
    curve = [*map(json.loads, (peer / "training/curve.jsonl").read_text().splitlines())]
    best = max(curve, key=lambda row: row["dev_f"])
    print(f"Peer: {best['dev_f']:.1%} after {best['cpu_s']:.0f} s of {curve[-1]['cpu_s']:.0f}")
    logger = {"@loggers": "benchmarks.stop_at", "score": best["dev_f"]}
    settings = Settings(
        lexicon=str(ours / "corpus/lexicon"),
        overrides={"training.logger": logger, "training.eval_frequency": 200},
    )
    with tempfile.TemporaryDirectory() as output, quick_msgpack():
        train(settings, split_files(ours / "corpus"), Path(output), print)
    sys.exit("nested_ner never reached that score.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
