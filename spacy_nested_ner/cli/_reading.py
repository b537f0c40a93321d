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
    "crlf-as-one, lf-as-two, bom, end-exclusive or end-inclusive. For tokens: those ends, and "
    "by-sentence or by-document.",
    "discontinuous": "A mention in fragments: keep it, drop it, cover it with one span, split it, "
    "or join it if only whitespace parts them and else drop it.",
    "duplicates": "A mention that repeats another's offsets and label.",
    "rejected": "Records that were rejected, ignored or cancelled.",
    "annotator": "Whose annotations to read, or 'all' to merge them. Default: each text's first. "
    "'predictions' reads Label Studio's.",
    "layer": "The span layer, Layer:feature, spans key or tag columns to read, or 'all'. "
    "Default: the first.",
    "empty": "Documents with no mentions: take them as negative examples (warn does so too, and "
    "says if nobody may have reached them), take them as unannotated, or drop them.",
    "keep_labels": "The only labels to read, as in PER,ORG.",
    "drop_labels": "Labels to leave out.",
    "rename_labels": "As in PERSON=PER,CITY=LOC,COUNTRY=LOC. One new name for several merges them.",
    "snap": "Extend a mention that starts or ends inside a word to the word's edges.",
    "group": "A field, or a pattern on the id, whose documents stay in one part.",
    "elements": "The XML elements that are mentions, as in persName,rs@type.",
    "tag_names": "The names of integer tags, as in O,B-PER,I-PER, or a file that has them.",
    "texts": "The texts of a table of mentions. Default: the files beside it.",
    "text_field": "The key or column of the text or its tokens.",
    "id_field": "The key or column of a text's id.",
    "mentions_field": "The key of a record's mentions or tags.",
    "start_field": "The key or column of a mention's start.",
    "end_field": "The key or column of a mention's end.",
    "label_field": "The key or column of a mention's label.",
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
        if name != "lang"
    ]
    own = [p for name, p in inspect.signature(command).parameters.items() if name != "options"]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        options = Options(**{flag.name: arguments.pop(flag.name) for flag in flags})
        command(**arguments, options=options)

    wrapper.__signature__ = inspect.Signature(own + flags)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in own + flags}
    return wrapper
