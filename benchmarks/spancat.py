"""Train the peer: spaCy's own spancat recipe, with longer spans and numpy's BLAS.

    python benchmarks/spancat.py CORPUS_DIR OUTPUT_DIR [LANG] [LONGEST_SPAN]

OUTPUT_DIR/model-best gets the threshold that scores best on the dev set.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import spacy
from spacy.cli.init_config import init_config
from spacy.training import Corpus
from spacy.training.initialize import init_nlp
from spacy.training.loop import train
from thinc.api import NumpyOps, set_current_ops

from spacy_nested_ner.quick_msgpack import quick_msgpack


@spacy.registry.loggers("benchmarks.cpu_time_logger")
def cpu_time_logger(path: str) -> Callable:
    def log_step(info: dict[str, Any] | None) -> None:
        if info is not None:
            row = {"step": info["step"], "dev_f": info["score"], "cpu_s": time.process_time()}
            with open(path, "a", encoding="utf-8") as file:
                print(json.dumps(row), file=file)

    return lambda *_: (log_step, lambda: None)


def main(corpus: Path, output: Path, lang: str = "en", longest_span: str = "8") -> None:
    # On some processors thinc's own BLIS runs at a third of this speed.
    set_current_ops(NumpyOps(use_blis=False))
    output.mkdir(parents=True, exist_ok=True)
    config = init_config(lang=lang, pipeline=["spancat"], optimize="efficiency")
    config["paths"].update(train=str(corpus / "train.spacy"), dev=str(corpus / "dev.spacy"))
    config["components"]["spancat"]["suggester"]["sizes"] = list(range(1, int(longest_span) + 1))
    curve = str(output / "curve.jsonl")
    config["training"]["logger"] = {"@loggers": "benchmarks.cpu_time_logger", "path": curve}
    train(init_nlp(config), output)
    tune_threshold(output / "model-best", corpus / "dev.spacy")


def tune_threshold(model: Path, dev: Path) -> None:
    nlp = spacy.load(model)
    examples = list(Corpus(dev)(nlp))
    settings = nlp.get_pipe("spancat").cfg

    def dev_score(threshold: float) -> float:
        settings["threshold"] = threshold
        return nlp.evaluate(examples, batch_size=64)["spans_sc_f"]

    settings["threshold"] = max((0.3, 0.4, 0.5, 0.6), key=dev_score)
    nlp.to_disk(model)


if __name__ == "__main__":
    with quick_msgpack():  # we train with this, so the peer gets it too
        main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
