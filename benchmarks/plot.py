"""F1 against speed, for finished runs of run.py, with the speeds that speed.py gave.

python benchmarks/plot.py IMAGE RUN SPEED [RUN SPEED...]
"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure
from run import PEERS

NAMES = {"": "default", "finder": "span_finder + spancat", "ners": "one ner a label"}
TITLES = {"genia": "GENIA", "litbank": "LitBank, 80 documents"}


def main(image: str, *pairs: str) -> None:
    runs = dict(zip(map(Path, pairs[::2]), map(float, pairs[1::2]), strict=True))
    corpora = list(dict.fromkeys(run.name.partition("-")[0] for run in runs))
    figure = Figure(figsize=(4.2 * len(corpora), 3.2), dpi=130, layout="constrained")
    panels = dict(zip(corpora, figure.subplots(1, len(corpora), squeeze=False)[0], strict=True))
    for run, speed in runs.items():
        corpus, _, variant = run.name.partition("-")
        f1 = 100 * json.loads((run / "training/metrics.json").read_text())["overall"]["f"]
        panels[corpus].scatter(
            speed, f1, s=60, color="tab:gray" if variant in PEERS else "tab:blue"
        )
        name = NAMES.get(variant, variant)
        offset, side = (-8, "right") if variant == "subword" else (8, "left")  # near the default
        panels[corpus].annotate(
            name, (speed, f1), (offset, -3), textcoords="offset points", ha=side
        )
    for corpus, axes in panels.items():
        axes.margins(y=0.15)
        axes.set_xlim(-0.04 * max(runs.values()), 1.3 * max(runs.values()))
        axes.set(title=TITLES.get(corpus, corpus), xlabel="Words a second, one CPU thread")
        axes.set(ylabel="Test F1")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.locator_params("x", nbins=4)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(image)


if __name__ == "__main__":
    main(*sys.argv[1:])
