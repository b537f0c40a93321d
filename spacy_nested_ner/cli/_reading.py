"""The arguments and flags of the commands that read annotations."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from ..io.formats import ANNOTATION_FORMATS
from ..io.options import Options

Input = Annotated[
    Path, typer.Argument(metavar="INPUT", help="A file, folder or archive of annotations.")
]
Lang = Annotated[str, typer.Option(help="The language code, which chooses the tokenizer.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="List every place, not the first few.")]

_HELP = {
    "format": f"Read only this format: {', '.join(ANNOTATION_FORMATS)}.",
    "encoding": "The files' encoding, if it is not UTF-8, UTF-16 or Windows-1252.",
    "offsets": "What offsets count: code-points, utf-16, graphemes or bytes, and after a comma "
    "crlf-as-one, lf-as-two or bom. For tokens: end-exclusive or end-inclusive.",
    "discontinuous": "A mention in fragments: drop it, join it if only whitespace parts them, "
    "cover it with one span, or split it.",
    "duplicates": "A mention that repeats another's offsets and label.",
    "rejected": "Records that were rejected, ignored or cancelled.",
    "annotator": "Whose annotations to read, or 'all' to merge them. Default: each text's first.",
    "layer": "The span layer, spans key or column number to read, or 'all'. Default: the first.",
}
Encoding = Annotated[str | None, typer.Option(help=_HELP["encoding"])]


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `options` parameter with one flag for each field of Options."""
    flags = [
        field.replace(
            annotation=Annotated[
                field.annotation, typer.Option(help=_HELP[name], rich_help_panel="Reading")
            ]
        )
        for name, field in inspect.signature(Options).parameters.items()
    ]
    own = [p for name, p in inspect.signature(command).parameters.items() if name != "options"]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        options = Options(**{flag.name: arguments.pop(flag.name) for flag in flags})
        command(**arguments, options=options)

    wrapper.__signature__ = inspect.Signature(own + flags)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in own + flags}
    return wrapper
