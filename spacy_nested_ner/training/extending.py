"""Giving a trained pipeline a larger lexicon."""

from pathlib import Path

from ..errors import NestedNERError
from ..files import atomic_write
from ..lexicon import Lexicon
from ..pipeline.component import NestedNER
from ..pipeline.loading import load_pipeline
from .saving import save_pipeline


def extend_pipeline(source: str, lexicon: Path, output: Path) -> tuple[int, int]:
    """Save the extended pipeline, and return how many word vectors and n-grams it gained."""
    if output.exists():
        raise NestedNERError(f"{output} exists already. Name a new folder, or remove that one.")
    addition, nlp = Lexicon.from_disk(lexicon), load_pipeline(source)
    models = [pipe.model for _, pipe in nlp.components if isinstance(pipe, NestedNER)]
    if not models:
        raise NestedNERError(
            f"{source} has no nested_ner component, only {nlp.pipe_names}. Name a pipeline that "
            "this project trained."
        )
    n_vectors = n_ngrams = 0
    for model in models:
        old, new = model.extend_lexicon(addition)
        n_vectors += new.vectors.any(axis=1).sum() - old.vectors.any(axis=1).sum()
        n_ngrams += len(new.ngrams) - len(old.ngrams)
    with atomic_write(output) as scratch:
        save_pipeline(nlp, scratch)
    return n_vectors, n_ngrams
