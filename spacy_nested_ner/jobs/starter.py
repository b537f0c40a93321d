"""A general English model from EWT-NNER, for a user who has no annotations yet."""

from collections.abc import Callable
from pathlib import Path

from weasel.cli.assets import fetch_asset
from weasel.util import get_checksum, load_project_config

from ..corpus.converting import blank_pipeline, write_parts
from ..corpus.reading import read_documents
from ..corpus.splitting import split
from ..errors import NestedNERError
from ..io.options import Options
from ..io.report import Report
from ..training.fitting import fit
from ..training.lexicon_step import run_lexicon_job
from ..training.recipe import Recipe

ASSETS = Path("assets/ewt-nner")
LABELS = ("PER", "ORG", "LOC", "MISC")
CAVEAT = (
    "EWT-NNER was annotated by Plank (2021), on the English Web Treebank. Its repository states "
    "no licence: check that you may use it, above all before you share or sell the model."
)


def fetch_corpus(project: Path) -> Path:
    """`spacy project run` fetches no assets, and weasel passes over a failure, so check each."""
    assets = load_project_config(project).get("assets", [])
    for asset in (each for each in assets if Path(each["dest"]).parent == ASSETS):
        file = project / asset["dest"]
        if file.exists() and get_checksum(file) != asset["checksum"]:
            file.unlink()
        fetch_asset(project, asset["url"], Path(asset["dest"]), asset["checksum"])
        if not file.exists() or get_checksum(file) != asset["checksum"]:
            raise NestedNERError(
                f"Cannot download {asset['url']} whole. Check your connection, or name a local "
                "copy of the corpus's data folder with --vars.data."
            )
    return project / ASSETS


def train_starter(data: Path, recipe: Recipe, output: Path, log: Callable[[str], None]) -> float:
    """Write the corpus, train as `fit` does, and return the F1 on dev."""
    account = Report()
    documents = read_documents(data, Options(), account)
    for document in documents:
        document.mentions = [each for each in document.mentions if each.label in LABELS]
    kept = sum(len(document.mentions) for document in documents)
    if not kept:
        raise NestedNERError(
            f"{data} has none of the labels {', '.join(LABELS)}, so it is not EWT-NNER. To train "
            "on your own annotations, run the workflow `train`."
        )
    log(account.describe())
    left_out = account.kept + account.adjusted.total - kept
    log(f"Left out {left_out:,} mentions with other labels, such as LOCderiv and ORGpart.")
    parts = split(documents, 0, str(data))
    write_parts(parts, recipe.train.parent, blank_pipeline(recipe.lang), account)
    run_lexicon_job(recipe.train, [], lang=recipe.lang).lexicon.to_disk(recipe.lexicon)
    return fit(recipe, output, log, reuse=True)
