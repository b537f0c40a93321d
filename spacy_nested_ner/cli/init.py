import shutil
from pathlib import Path
from typing import Annotated

import typer

from ..errors import NestedNERError
from ..files import atomic_write
from ..template import template_dir

_PARTS = ("project.yml", "configs/*.cfg", "assets/sample/*")


def main(directory: Annotated[Path, typer.Argument(help="The folder for the project.")]) -> None:
    """Write a spaCy project that trains and packages a nested entity recogniser."""
    template = template_dir()
    files = [path.relative_to(template) for part in _PARTS for path in sorted(template.glob(part))]
    if taken := [file for file in files if (directory / file).exists()]:
        raise NestedNERError(
            f"{directory / taken[0]} exists already, so nothing was written. Name another folder."
        )
    for file in files:
        with atomic_write(directory / file) as scratch:
            shutil.copyfile(template / file, scratch)
    typer.echo(f"Wrote the project to {directory}. In that folder, run:")
    typer.echo("  python -m spacy project run train . --vars.data PATH --vars.lang en")
