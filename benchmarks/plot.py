"""F1 against speed, for finished runs of run.py on one corpus.

python benchmarks/plot.py docs/images/f1-speed.png runs/genia{,-spancat,-finder}
"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure
from speed import measure_apart

NAMES = {
    "": "nested_ner",
    "spancat": "spancat",
    "finder": "span_finder + spancat",
    "ners": "one ner a label",
}


def main(image: Path, *runs: Path) -> None:
    figure = Figure(figsize=(6, 3.2), dpi=130, layout="constrained")
    axes = figure.subplots()
    for run in runs:
        variant = run.name.partition("-")[2]
        f1 = 100 * json.loads((run / "training/metrics.json").read_text())["overall"]["f"]
        data, model = run / "corpus/test.spacy", run / "training/model-best"
        (speed,) = measure_apart("batches", str(data), str(model)).values()
        print(f"| {run.name} | {f1:.1f} | {speed:,.0f} |")
        axes.scatter(speed, f1, s=60, color="tab:gray" if variant else "tab:blue")
        name = NAMES.get(variant, variant)
        axes.annotate(name, (speed, f1), xytext=(8, -3), textcoords="offset points")
    axes.margins(y=0.15)
    axes.set_xlim(0, 1.25 * axes.get_xlim()[1])
    axes.set(xlabel="Words a second, one CPU thread", ylabel="F1 on GENIA test")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(image)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
