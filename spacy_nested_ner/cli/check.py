from pathlib import Path
from typing import Annotated

import typer

from ..io.options import Options
from ._reading import Lang, Verbose, with_reading_flags


@with_reading_flags
def main(
    train: Annotated[Path, typer.Argument(help="The training data, in any format.")],
    dev: Annotated[Path | None, typer.Argument(help="The dev data, in any format.")] = None,
    test: Annotated[Path | None, typer.Argument(help="The test data, in any format.")] = None,
    *,
    lang: Lang = "xx",
    verbose: Verbose = False,
    options: Options,
) -> None:
    """Count a corpus's mentions, and show what the model could not learn from it."""
    from ..corpus.checks.run import check

    typer.echo(check(train, dev, test, lang=lang, options=options, verbose=verbose))
