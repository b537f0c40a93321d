"""Small experiments on GENIA, each a pair or set of runs that differ in one thing.

    python benchmarks/ablations.py DATA_DIR holistic hire transfer few partial

A finished run is kept under --runs and not repeated. Each row is test F1, one figure a seed.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean

from run import CORPORA, HERE, MODEL, NO_ATTENTION, NO_LEXICON, TAGGER
from spacy.tokens import Doc, DocBin, Span
from spacy.vocab import Vocab

from spacy_nested_ner._compat import quick_msgpack

HIDDEN_LABEL = "DNA"
# More than any run's steps, so that only the last step is scored and none is picked by luck.
SCORE_ONCE = "training.eval_frequency=100000"


@dataclass(frozen=True)
class Run:
    train: str  # a file that `write_corpora` makes
    config: str = "default"
    lexicon: str = "word-pmi"
    text: str = ""  # another such file, given as unlabelled text
    added_text: str = ""  # such a file, added after training for a second score
    tagger: str = ""
    epochs: int = 0
    overrides: str = ""
    seeds: int = 2
    dev: str = "genia/dev"
    scores: tuple[str, ...] = ("overall",)


# These two have no threshold, so calibrating on dev cannot change their F1, and a little will do.
HOLISTIC = Run("first-3000", "holistic", "tag-pmi", tagger=TAGGER, epochs=6, dev="small-dev")
HIRE = Run("first-3000", "hire", epochs=8, dev="small-dev")
FEW = Run("first-1500", seeds=3)
LITBANK = Run("litbank/train", dev="litbank/dev", epochs=5, seeds=1, scores=("unlabelled",))
PARTIAL = Run("first-3000", epochs=10, seeds=1, scores=("overall", f"by_label.{HIDDEN_LABEL}"))
RUNS = {
    "holistic-no-lexicon": replace(HOLISTIC, overrides=NO_ATTENTION),
    **{
        f"holistic-{kind}": replace(HOLISTIC, lexicon=kind)
        for kind in ("word-pmi", "word-frequency", "tag-pmi", "tag-frequency")
    },
    "holistic-no-tag-embedding": replace(HOLISTIC, overrides=f"{MODEL}.tok2vec.use_tags=false"),
    "holistic-no-warm-start": replace(
        HOLISTIC, overrides=f"{MODEL}.head.warm_start=false", seeds=1
    ),
    "hire-hierarchical": HIRE,
    "hire-average": replace(HIRE, overrides=f"{MODEL}.head.representation=average"),
    "transfer-own-text": LITBANK,
    "transfer-genia-text": replace(LITBANK, text="genia/train"),
    "few-no-lexicon": replace(FEW, overrides=NO_LEXICON),
    "few-lexicon": replace(FEW, text="after-1500"),
    "few-own-lexicon": replace(
        FEW, added_text="after-1500", seeds=1, scores=("overall", "added.overall")
    ),
    "partial-all-labels": PARTIAL,
    "partial-as-negative": replace(PARTIAL, train="hidden"),
    "partial-marked": replace(PARTIAL, train="hidden-marked"),
}


def nested_ner(*arguments: object) -> None:
    command = [sys.executable, "-m", "spacy_nested_ner", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=sys.stderr)


def hide_label(docs: list[Doc], mark: bool) -> list[Doc]:
    """Take one label out of every second abstract, and with `mark`, say so."""
    hidden = set(list(dict.fromkeys(doc.user_data["id"] for doc in docs))[::2])
    copies = [doc.copy() for doc in docs]
    for doc in (doc for doc in copies if doc.user_data["id"] in hidden):
        doc.spans["sc"] = [span for span in doc.spans["sc"] if span.label_ != HIDDEN_LABEL]
        if mark:
            doc.spans["unannotated"] = [Span(doc, 0, len(doc), HIDDEN_LABEL)]
    return copies


def write_corpora(data: Path, folder: Path) -> None:
    for name in "genia", "litbank":
        nested_ner("prepare", data / CORPORA[name][0], folder / name, "--lang", "en")
    with quick_msgpack():
        docs = list(DocBin().from_disk(folder / "genia/train.spacy").get_docs(Vocab()))
        dev = list(DocBin().from_disk(folder / "genia/dev.spacy").get_docs(Vocab()))
        parts = {
            "small-dev": dev[:100],
            "first-1500": docs[:1500],
            "after-1500": docs[1500:],
            "first-3000": docs[:3000],
            "hidden": hide_label(docs[:3000], mark=False),
            "hidden-marked": hide_label(docs[:3000], mark=True),
        }
        for name, part in parts.items():
            DocBin(docs=part, store_user_data=True).to_disk(folder / f"{name}.spacy")


def train_and_score(run: Run, seed: int, corpora: Path, folder: Path) -> None:
    train, lexicon = corpora / f"{run.train}.spacy", folder.parent / "lexicon"
    if not lexicon.exists():
        text = corpora / f"{run.text}.spacy" if run.text else ""
        tagger = run.tagger if run.lexicon.startswith("tag") else ""
        nested_ner(
            "lexicon", train, lexicon, "--kind", run.lexicon, "--text", text, "--tagger", tagger
        )
    nested_ner(
        *("fit", HERE.parent / f"configs/{run.config}.cfg", train, corpora / f"{run.dev}.spacy"),
        *(folder, "--lexicon", lexicon, "--tagger", run.tagger, "--epochs", run.epochs),
        *("--seed", seed, "--overrides", f"{SCORE_ONCE} {run.overrides}"),
    )
    test = corpora / "genia/test.spacy"
    if run.added_text:
        larger, extended = folder / "larger-lexicon", folder / "extended"
        nested_ner("lexicon", train, larger, "--text", corpora / f"{run.added_text}.spacy")
        nested_ner("extend", folder / "model-best", larger, extended)
        nested_ner("evaluate", extended, test, "--output", folder / "added.json")
    nested_ner("evaluate", folder / "model-best", test, "--output", folder / "metrics.json")


def read_score(folder: Path, path: str) -> float:
    value = json.loads((folder / "metrics.json").read_text())
    if path.startswith("added."):
        value = {"added": json.loads((folder / "added.json").read_text())}
    for key in path.split("."):
        value = value[key]
    return 100 * value["f"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("prefixes", nargs="*", default=[""], help=f"of: {', '.join(RUNS)}")
    parser.add_argument("--runs", type=Path, default=HERE / "runs")
    args = parser.parse_args()
    corpora = args.runs / "corpora"
    if not (corpora / "hidden-marked.spacy").exists():
        write_corpora(args.data, corpora)
    for name in [name for name in RUNS if name.startswith(tuple(args.prefixes))]:
        run = RUNS[name]
        folders = [args.runs / name / str(seed) for seed in range(run.seeds)]
        for seed, folder in enumerate(folders):
            if not (folder / "metrics.json").exists():
                train_and_score(run, seed, corpora, folder)
        for path in run.scores:
            scores = [read_score(folder, path) for folder in folders]
            each = ", ".join(f"{score:.1f}" for score in scores)
            print(f"| {name} | {path} | {each} | {mean(scores):.1f} |", flush=True)


if __name__ == "__main__":
    main()
