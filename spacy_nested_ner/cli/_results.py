"""What the commands that score a pipeline share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from ..errors import NestedNERError

Gold = Annotated[Path, typer.Argument(help="Gold annotations, in any format of `convert`.")]
Output = Annotated[Path | None, typer.Option(help="Write the results here, as JSON.")]
Html = Annotated[Path | None, typer.Option(help="Write a page of the results here.")]
SpansKey = Annotated[
    str | None, typer.Option(help="The span group to score, or ents. Default: the pipeline's own.")
]
Part = Annotated[
    str | None, typer.Option(help="train, dev, test or all. Default: test, else dev, else all.")
]


def check_targets(data: Path, *targets: Path | None) -> None:
    taken = {data.resolve()}
    for path in filter(None, targets):
        if path.is_dir() or path.resolve() in taken:
            raise NestedNERError(
                f"{path} is a folder, the data or the other output. Name a file of its own."
            )
        taken.add(path.resolve())


def print_ending(notes: Iterable[str], *targets: Path | None) -> None:
    for note in notes:
        print(f"\nWarning: {note}")
    for path in filter(None, targets):
        print(f"Wrote {path}")
