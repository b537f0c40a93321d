"""The corpus to train on: the user's annotations, or EWT-NNER for a user who has none yet."""

from collections.abc import Iterable
from pathlib import Path

from weasel.cli.assets import fetch_asset
from weasel.util import get_checksum, load_project_config

from ..corpus.converting import blank_pipeline, prepare, write_parts
from ..corpus.reading import read_documents
from ..corpus.splitting import split
from ..data.document import Document
from ..data.text import text_fingerprint
from ..errors import NestedNERError
from ..files import check_outputs
from ..io.options import Options
from ..io.report import Report
from ..io.texts import Texts
from ..training.settings import (
    UNSET_DATA,
    Settings,
    is_folders_own,
    load_settings,
    lock_folder,
    remember,
    split_files,
    template_dir,
)

_STARTER_ASSETS = Path("assets/ewt-nner")
_STARTER_LABELS = ("PER", "ORG", "LOC", "MISC")
STARTER_LICENCE = (
    "EWT-NNER was annotated by Plank (2021), on the English Web Treebank. Its repository states "
    "no licence: check that you may use it, above all before you share or sell the model."
)


def prepare_corpus(
    settings: Settings, corpus: Path, seed: int = 0
) -> tuple[dict[str, list[Document]], Report]:
    """Read the annotations, and write the three splits."""
    check_outputs([corpus], [settings.data], folders=True)
    with lock_folder(corpus):
        if settings.data == UNSET_DATA:
            sample = read_documents(settings.data, Options(), Report())
            _check_corpus_is_spare(corpus, sample, "the sample")
        shares = {"dev_share": settings.dev_share, "test_share": settings.test_share}
        prepared = prepare(settings.data, corpus, settings.lang, seed, settings.options, **shares)
        remember(corpus, settings, "data", "lang", "reading", *shares)
    return prepared


def prepare_starter_corpus(data: str, corpus: Path) -> str:
    """Write the splits of EWT-NNER, from the copy in `data` or a download. Return the report."""
    source = fetch_starter_corpus(Path.cwd()) if data in ("", UNSET_DATA) else Path(data)
    check_outputs([corpus], [source], folders=True)
    report = Report()
    documents = read_documents(source, Options(), report)
    for document in documents:
        document.mentions = [each for each in document.mentions if each.label in _STARTER_LABELS]
    kept = sum(len(document.mentions) for document in documents)
    if not kept:
        raise NestedNERError(
            f"{source} has none of the labels {', '.join(_STARTER_LABELS)}, so it is not "
            "EWT-NNER. To train on your own annotations, run `nested-ner train`."
        )
    _check_corpus_is_spare(corpus, documents, "EWT-NNER")
    write_parts(split(documents, 0, str(source)), corpus, blank_pipeline("en"), report)
    left_out = report.kept + report.adjusted.total - kept
    return (
        f"{report.describe()}\n"
        f"Left out {left_out:,} mentions with other labels, such as LOCderiv and ORGpart."
    )


def fetch_starter_corpus(project: Path) -> Path:
    """`spacy project run` fetches no assets, and weasel passes over a failure, so check each."""
    assets = load_project_config(project).get("assets", [])
    for asset in (each for each in assets if Path(each["dest"]).parent == _STARTER_ASSETS):
        file = project / asset["dest"]
        if file.exists() and get_checksum(file) != asset["checksum"]:
            file.unlink()
        fetch_asset(project, asset["url"], Path(asset["dest"]), asset["checksum"])
        if not file.exists() or get_checksum(file) != asset["checksum"]:
            raise NestedNERError(
                f"Cannot download {asset['url']} whole. Check your connection, or name a local "
                "copy of the corpus's data folder with --vars.data."
            )
    return project / _STARTER_ASSETS


def _check_corpus_is_spare(corpus: Path, new: Iterable[Document], name: str) -> None:
    """A corpus that the user did not name replaces only itself and the sample."""
    sample = read_documents(template_dir() / UNSET_DATA, Options(), Report())
    spare = {text_fingerprint(document.text) for document in (*new, *sample)}
    files = filter(Path.exists, split_files(corpus).values())
    stored = (each for path in files for each in Texts(path) if isinstance(each, Document))
    if any(text_fingerprint(document.text) not in spare for document in stored):
        data = load_settings().data if is_folders_own(corpus) else ""
        raise NestedNERError(
            f"{corpus} holds your own corpus{data and f', from {data}'}, and {name} would replace "
            "it. To train on yours, name it with --vars.data"
            f"{data and ', or run `nested-ner train`'}. For {name}, use another folder."
        )
