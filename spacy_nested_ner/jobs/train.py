"""From annotations to a trained pipeline, in one call and with no project."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from spacy.training.loop import DIR_MODEL_BEST

from ..corpus.converting import blank_pipeline, write_docs
from ..data.docs import to_doc
from ..data.document import Document
from ..errors import NestedNERError
from ..template import template_dir
from ..training.fitting import fit
from ..training.lexicon_step import run_lexicon_job
from ..training.recipe import Recipe


def find_config(config: str | Path) -> Path:
    """A file, or the name of a shipped one."""
    shipped = {path.stem: path for path in (template_dir() / "configs").glob("*.cfg")}
    if not (path := shipped.get(str(config), Path(config))).is_file():
        raise NestedNERError(
            f"There is no config {config}. Name a file, or one of {', '.join(sorted(shipped))}."
        )
    return path


def train_on(
    parts: Mapping[str, list[Document]], recipe: Recipe, output: Path, log: Callable[[str], None]
) -> Path:
    """Train on the parts "train" and "dev", in place of the recipe's. Return the model's folder."""
    corpus, nlp = output / "corpus", blank_pipeline(recipe.lang)
    paths = {part: corpus / f"{part}.spacy" for part in ("train", "dev")}
    write_docs({path: [to_doc(each, nlp) for each in parts[part]] for part, path in paths.items()})
    recipe = replace(
        recipe, train=paths["train"], dev=paths["dev"], lexicon=str(corpus / "lexicon")
    )
    job = run_lexicon_job(recipe.train, [], lang=recipe.lang, tagger=recipe.tagger)
    job.lexicon.to_disk(recipe.lexicon)
    fit(recipe, output, log, reuse=True)
    return output / DIR_MODEL_BEST
