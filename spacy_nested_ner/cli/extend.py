from pathlib import Path
from typing import Annotated

import typer


def main(
    model: Annotated[str, typer.Argument(help="A trained pipeline: a folder or a package.")],
    lexicon: Annotated[Path, typer.Argument(help="A lexicon of the new text.")],
    output: Annotated[Path, typer.Argument(help="A new folder for the extended pipeline.")],
) -> None:
    """Teach a trained pipeline the words and n-grams of new text, without training."""
    from ..training.extending import extend_pipeline

    n_vectors, n_ngrams = extend_pipeline(model, lexicon, output)
    print(f"Added {n_vectors:,} word vectors and {n_ngrams:,} n-grams. Wrote {output}")
