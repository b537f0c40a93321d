"""The options of the commands that read unlabelled texts."""

from typing import Annotated

import typer

from ..io.formats import TEXT_FORMATS

TextColumn = Annotated[str, typer.Option(help="The column that holds the text.")]
IdColumn = Annotated[
    str | None, typer.Option(help="The column of document ids. Default: id, if there is one.")
]
InputFormat = Annotated[
    str | None, typer.Option(help=f"Overrides the extension: {', '.join(TEXT_FORMATS)}.")
]
MaxLength = Annotated[
    int | None, typer.Option(min=1, help="The most characters in a text. Default: nlp.max_length.")
]
