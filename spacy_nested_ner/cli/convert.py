from pathlib import Path
from typing import Annotated

import typer

from ..io.options import Options
from ._reading import Input, Lang, Verbose, with_reading_flags


@with_reading_flags
def main(
    input_path: Input,
    output: Annotated[Path, typer.Argument(help="The .spacy file to write.")],
    *,
    lang: Lang = "xx",
    verbose: Verbose = False,
    options: Options,
) -> None:
    """Convert annotations to one .spacy file, and account for every mention."""
    from ..corpus.converting import convert_file

    _, report = convert_file(input_path, output, lang, options)
    typer.echo(report.describe(verbose))
    typer.echo(f"Wrote {output}")
