"""The options of the commands that write for an annotation tool."""

from pathlib import Path
from typing import Annotated

import typer

BratConfig = Annotated[
    Path | None,
    typer.Option(help="For brat: an annotation.conf to build on. Default: that of the input."),
]
