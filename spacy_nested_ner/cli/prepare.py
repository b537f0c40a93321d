from pathlib import Path
from typing import Annotated

import typer

from ..io.options import Options
from ._reading import Input, Lang, Verbose, with_reading_flags
from ._settings import parse_reading_flags


@with_reading_flags
def main(
    input_path: Input,
    output_dir: Annotated[Path, typer.Argument(help="The folder for the three files.")],
    *,
    lang: Lang = "xx",
    seed: Annotated[int, typer.Option(help="Chooses the documents of a missing part.")] = 0,
    # `spacy project run` takes any value that starts with -- for a flag of its own.
    settings: Annotated[str, typer.Option(help='Reading flags, as in "layer=all".')] = "",
    verbose: Verbose = False,
    options: Options,
) -> None:
    """Convert annotations to train.spacy, dev.spacy and test.spacy."""
    from ..corpus.converting import prepare

    parts, report = prepare(
        input_path, output_dir, lang, seed, parse_reading_flags(settings, options)
    )
    typer.echo(report.describe(verbose))
    if report.kept_parts:
        typer.echo(
            f"{report.kept_parts:,} document(s) keep the part that they had in {output_dir}."
        )
    for part, documents in parts.items():
        mentions = sum(len(document.mentions) for document in documents)
        split_off = part != "train" and documents[0].part != part
        typer.echo(
            f"Wrote {output_dir / part}.spacy: {len(documents):,} document(s), "
            + f"{mentions:,} mention(s)"
            + f" (split off the training data with seed {seed})" * split_off
        )
