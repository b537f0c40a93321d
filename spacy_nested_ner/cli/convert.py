from pathlib import Path
from typing import Annotated

import typer

from ..io.formats import TOOLS
from ..io.options import Options
from ..io.writing import find_brat_config
from ._reading import Input, Lang, Verbose, with_reading_flags
from ._writing import BratConfig


@with_reading_flags
def main(
    input_path: Input,
    output: Annotated[Path, typer.Argument(help="The .spacy file, or the tool's file or folder.")],
    *,
    lang: Lang = "xx",
    to: Annotated[str | None, typer.Option(help=f"Write for a tool: {', '.join(TOOLS)}.")] = None,
    brat_config: BratConfig = None,
    verbose: Verbose = False,
    options: Options,
) -> None:
    """Convert annotations to one .spacy file or for a tool, and account for every mention."""
    from ..corpus.converting import convert_file

    config = find_brat_config(brat_config, input_path) if brat_config else ""
    _, report, notes = convert_file(input_path, output, lang, options, to, config)
    typer.echo("\n".join([report.describe(verbose), *notes, f"Wrote {output}"]))
