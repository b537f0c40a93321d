"""Train and score pipelines on public corpora, and print them side by side.

    python benchmarks/run.py DATA_DIR genia genia-spancat

docs/benchmarks.md describes DATA_DIR. Each run is the project's own workflow in a fresh folder
under --runs, where a finished run is kept and not repeated.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
CORPORA = {
    "genia": ("genia/GENIAcorpus3.02.tgz", "en"),
    "litbank": ("litbank/brat", "en"),
    "germeval": ("germeval2014/iob2", "de"),
    "jnlpba": ("jnlpba/brat.tar.gz", "en"),
    "chia200": ("chia/brat.tar.gz", "en"),
    "chia": ("chia/brat.tar.gz", "en"),
    "ewt": ("ewt-nner", "en"),
}
UNLABELLED = {"litbank": "unlabelled/novels.tar.gz", "genia": "unlabelled/pubmed.lines.gz"}
PEERS = ("spancat", "finder", "ners", "frozen-spancat")
SPANCAT_LONGEST = {"litbank": 12}
TAGGER, VECTORS = "en_core_web_sm", "en_core_web_lg"
MODEL = "components.nested_ner.model"
NO_ATTENTION = f"{MODEL}.head.use_lexicon=false"
NO_LEXICON = f"{NO_ATTENTION} {MODEL}.tok2vec.use_lexicon=false"
# A run is named CORPUS, CORPUS-PEER or CORPUS-VARIANT. These are each variant's project variables.
VARIANTS: dict[str, dict[str, str]] = {
    "": {},
    "tagged": {"tagger": TAGGER},
    "no-lexicon": {"overrides": NO_LEXICON},
    "no-bottleneck": {"overrides": f"{MODEL}.tok2vec.bottleneck=null"},
    "vectors": {"vectors": VECTORS},
    "holistic-as-written": {
        "config": "holistic",
        "tagger": TAGGER,
        "overrides": "components.nested_ner.model.head.warm_start=false",
    },
    "holistic-plain": {"config": "holistic"},
    "hire": {"config": "hire", "tagger": TAGGER, "vectors": VECTORS},
    "hire-plain": {"config": "hire"},
    "minilm": {
        "config": "transformer",
        "transformer": "sentence-transformers/all-MiniLM-L6-v2",
        "epochs": "2",
        "overrides": "training.optimizer.learn_rate.initial_rate=0.00015 "
        "components.nested_ner.model.head.learn_rate_scale=12 training.eval_frequency=100000",
    },
    "bert": {
        "config": "transformer",
        "transformer": "google-bert/bert-base-cased",
        "epochs": "2",
        "overrides": "training.eval_frequency=100000",
    },
    "transformer": {"config": "transformer"},
    "subword": {"config": "subword"},
    "frozen": {"config": "frozen"},
    "continuous": {"convert_options": "discontinuous=join"},
}


def chia_200(archive: Path, folder: Path) -> Path:
    """Every eighth training file and every fourth dev file, with the whole test set."""
    with tarfile.open(archive) as tar:
        for part, step in ("train", 8), ("dev", 4), ("test", 1):
            (folder / part).mkdir(parents=True, exist_ok=True)
            names = [Path(name) for name in sorted(tar.getnames()) if name.endswith(".ann")]
            for name in [name for name in names if name.parent.name == part][::step]:
                for file in name, name.with_suffix(".txt"):
                    (folder / part / file.name).write_bytes(tar.extractfile(str(file)).read())
    return folder


def commands(name: str, data: Path, folder: Path, seed: int) -> list[list[str]]:
    corpus, _, variant = name.partition("-")
    path, lang = data.resolve() / CORPORA[corpus][0], CORPORA[corpus][1]
    project = ["-m", "spacy", "project", "run"]
    variables = [".", "--vars.data", str(path), "--vars.lang", lang, "--vars.seed", str(seed)]
    if corpus == "chia200":
        variables[2] = str(chia_200(path, folder / "assets/chia200"))
        variables += ["--vars.convert_options", "discontinuous=join"]
    if variant == "starter":
        return [[*project, "starter", *variables]]
    if variant == "student":  # the teacher that distill would train is the run CORPUS-frozen
        teacher = folder.with_name(f"{corpus}-frozen") / "training/model-best"
        shutil.copytree(teacher.with_name("cache"), folder / "training/cache", dirs_exist_ok=True)
        text = data.resolve() / UNLABELLED[corpus]
        variables += ["--vars.teacher", str(teacher), "--vars.text", str(text)]
        return [[*project, "distill", *variables]]
    if variant not in PEERS:
        for key, value in VARIANTS[variant].items():
            variables += [f"--vars.{key}", value]
        return [[*project, "train", *variables]]
    longest = str(SPANCAT_LONGEST.get(corpus, 8))
    with_its_code = "frozen_vectors.py" if variant == "frozen-spancat" else "ner_per_label.py"
    return [
        [*project, "convert", *variables],
        [str(HERE / "peers.py"), variant, "corpus", "training", lang, longest],
        [
            *(str(HERE / with_its_code), "evaluate", "training/model-best"),
            *("corpus/test.spacy", "--output", "training/metrics.json"),
        ],
    ]


def measure(name: str, data: Path, folder: Path, seed: int) -> None:
    if not (folder / "project.yml").exists():
        subprocess.run([sys.executable, "-m", "spacy_nested_ner", "init", folder], check=True)
    started, cpu_seconds, peak_kb = time.monotonic(), 0.0, 0
    with (folder / "log.txt").open("w") as log:
        for arguments in commands(name, data, folder.resolve(), seed):
            process = subprocess.Popen(
                [sys.executable, *arguments], cwd=folder, stdout=log, stderr=log
            )
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit(f"{name} failed. See {log.name}.")
            cpu_seconds += usage.ru_utime + usage.ru_stime
            peak_kb = max(peak_kb, usage.ru_maxrss)
    cost = {"wall_s": time.monotonic() - started, "cpu_s": cpu_seconds, "peak_mb": peak_kb / 1024}
    (folder / "cost.json").write_text(json.dumps(cost))


def table_row(name: str, folder: Path) -> str:
    scores = json.loads((folder / "training/metrics.json").read_text())
    cost = json.loads((folder / "cost.json").read_text())
    meta = json.loads((folder / "training/model-best/meta.json").read_text())
    fractions = [meta["performance"]["spans_sc_f"], *(scores["overall"][key] for key in "prf")]
    fractions.append(scores["by_nesting"].get("inner", {}).get("f") or 0)
    cells = [name, *(f"{100 * (value or 0):.1f}" for value in fractions)]
    ece = scores["calibration"]["ece"]
    cells += ["-" if ece is None else f"{ece:.3f}", *(f"{v:,.0f}" for v in cost.values())]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=["genia", "genia-spancat"])
    parser.add_argument("--runs", type=Path, default=HERE / "runs")
    parser.add_argument("--seed", type=int, default=0, help="Give each seed its own --runs.")
    args = parser.parse_args()
    for name in args.names:
        if not (args.runs / name / "cost.json").exists():
            measure(name, args.data, args.runs / name, args.seed)
    print("| Run | Dev F1 | P | R | F1 | Inner F1 | ECE | Wall s | CPU s | Peak MB |")
    print("|---" * 10 + "|")
    for name in args.names:
        print(table_row(name, args.runs / name))


if __name__ == "__main__":
    main()
