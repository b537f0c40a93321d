"""F1 against speed, for finished runs of run.py on one corpus, with the speeds that speed.py gave.

python benchmarks/plot.py IMAGE RUN SPEED [RUN SPEED...]
"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

NAMES = {
    "": "nested_ner",
    "spancat": "spancat",
    "finder": "span_finder + spancat",
    "ners": "one ner a label",
}


def main(image: str, *pairs: str) -> None:
    figure = Figure(figsize=(6, 3.2), dpi=130, layout="constrained")
    axes = figure.subplots()
    for run, speed in zip(map(Path, pairs[::2]), map(float, pairs[1::2]), strict=True):
        variant = run.name.partition("-")[2]
        f1 = 100 * json.loads((run / "training/metrics.json").read_text())["overall"]["f"]
        axes.scatter(speed, f1, s=60, color="tab:gray" if variant else "tab:blue")
        name = NAMES.get(variant, variant)
        axes.annotate(name, (speed, f1), xytext=(8, -3), textcoords="offset points")
    axes.margins(y=0.15)
    axes.set_xlim(0, 1.3 * axes.get_xlim()[1])
    axes.set(xlabel="Words a second, one CPU thread", ylabel="F1 on GENIA test")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(image)


if __name__ == "__main__":
    main(*sys.argv[1:])
