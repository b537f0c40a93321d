from pathlib import Path
from typing import Annotated

import typer


def main(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A .spacy file.")],
    output: Annotated[Path, typer.Argument(help="The .spacy file to write.")],
    tagger: Annotated[
        str, typer.Option(help="A spaCy pipeline. Without one, the corpus keeps its own tags.")
    ] = "",
) -> None:
    """Add part-of-speech tags to a corpus, for the lexicon's tag kinds."""
    from ..pipeline.tagger import Tagger, tag_corpus

    n_tagged, n_docs = tag_corpus(source, output, Tagger(tagger) if tagger else None)
    if tagger:
        print(f"Tagged {n_tagged:,} of {n_docs:,} documents with {tagger}.")
    elif n_tagged:
        print(f"Kept the corpus's own tags, which {n_tagged:,} of {n_docs:,} documents have.")
    else:
        print(
            f"{source} has no tags, so its lexicon will be a word kind. "
            "For a tag kind, name a tagger such as en_core_web_sm."
        )
    print(f"Wrote {output}")
