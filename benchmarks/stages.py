"""Where the default model's time goes in nlp.pipe, and how near it comes to the BLAS's rate.

OMP_NUM_THREADS=1 python benchmarks/stages.py MODEL TEST.spacy
"""

import sys
import time
from collections import Counter
from typing import Any

import numpy as np
import spacy
from spacy.tokens import DocBin
from spacy.vocab import Vocab
from spacy_nested_ner.model.fast import bilstm, filtered_head

from spacy_nested_ner.model import chart
from spacy_nested_ner.model import head as matcher
from spacy_nested_ner.pipeline.component import NestedNER

STAGES = {
    "Tokenizer": [(spacy.Language, "make_doc")],
    "Embedding the distinct words": [(bilstm.FastBiLSTM, "_embed")],
    "BiLSTM": [(bilstm.FastBiLSTM, "_encode")],
    "Boundary filter": [(filtered_head.FastFilteredHead, "spans")],
    "Matching the lexicon": [(matcher.Matcher, "__call__")],
    "Span scores and attention": [(filtered_head.FastFilteredHead, "score")],
    "CKY": [(chart, "propose"), (chart, "choose")],
    "Writing the spans": [(NestedNER, "set_annotations")],
}


def time_calls(owner: Any, name: str, stage: str, seconds: Counter) -> None:
    function = getattr(owner, name)

    def timed(*args: Any) -> Any:
        started = time.perf_counter()
        result = function(*args)
        seconds[stage] += time.perf_counter() - started
        return result

    setattr(owner, name, timed)


class Counted(np.ndarray):
    """Weights that count the floating-point operations of the products that they enter."""

    operations = 0

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if "out" in options:
            options["out"] = tuple(map(np.asarray, options["out"]))
        result = getattr(ufunc, method)(*map(np.asarray, inputs), **options)
        if ufunc is np.matmul:
            Counted.operations += 2 * result.size * inputs[0].shape[-1]
        return result


def count_products(part: Any) -> None:
    for name, value in vars(part).items():
        if isinstance(value, np.ndarray) and value.ndim > 1:
            setattr(part, name, value.view(Counted))
        for child in value if isinstance(value, list | tuple) else [value]:
            if hasattr(child, "__dict__"):
                count_products(child)


def blas_rate(size: int = 1024, repeats: int = 20) -> float:
    table, started = np.ones((size, size), dtype=np.float32), time.perf_counter()
    for _ in range(repeats):
        table.dot(table)
    return 2 * size**3 * repeats / (time.perf_counter() - started)


def main(model: str, data: str) -> None:
    texts = [doc.text for doc in DocBin().from_disk(data).get_docs(Vocab())]
    nlp, seconds = spacy.load(model), Counter()
    for stage, places in STAGES.items():
        for owner, name in places:
            time_calls(owner, name, stage, seconds)
    started = time.perf_counter()
    n_words = sum(map(len, nlp.pipe(texts)))
    total = time.perf_counter() - started
    seconds["The rest"] = total - seconds.total()
    for stage, own in seconds.items():
        print(f"| {stage} | {own / total:.0%} |")
    for layer in nlp.get_pipe("nested_ner").model.layers:
        count_products(layer.shim.fast)
    sum(map(len, nlp.pipe(texts)))
    rate, peak = Counted.operations / total, blas_rate()
    print(f"{Counted.operations / n_words / 1e6:.2f} MFLOP a word in matrix products.")
    print(f"{rate / 1e9:.0f} of {peak / 1e9:.0f} GFLOP/s: {rate / peak:.0%}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
