"""The `nested-ner` command. Each public module here is one subcommand, run by its `main`.

Each imports spaCy and torch only once it runs, so that --help is quick.
"""

import importlib
import io
import pkgutil
import re
import sys

import typer

from .._compat import quick_msgpack
from ..errors import NestedNERError

_IS_WINDOWS = sys.platform == "win32"


def build_app(wanted: str = "") -> typer.Typer:
    """The app with every subcommand, or only with `wanted`, which spares the others' imports."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback(help="Train and run spaCy pipelines that find nested entities.")(lambda: None)
    names = [module.name for module in pkgutil.iter_modules(__path__) if module.name[0] != "_"]
    for name in [wanted] if wanted in names else names:
        app.command(name)(importlib.import_module(f"{__name__}.{name}").main)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # reports quote text that a console may lack
        sys.stdout.reconfigure(errors="backslashreplace")
    if _IS_WINDOWS:  # there `spacy project run` passes on the quotes of project.yml's arguments
        sys.argv[1:] = [re.sub(r'^"([^"]*)"$', r"\1", argument) for argument in sys.argv[1:]]
    try:
        with quick_msgpack():
            build_app(*sys.argv[1:2])(prog_name="nested-ner")
    except (NestedNERError, OSError) as error:
        sys.exit(f"Error: {error}")
