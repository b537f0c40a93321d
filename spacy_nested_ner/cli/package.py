import re
from pathlib import Path
from typing import Annotated

import typer
from wasabi import msg

from ..errors import NestedNERError


def main(
    model: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, help="A trained pipeline.")
    ],
    output: Annotated[Path, typer.Argument(file_okay=False, help="The folder for the packages.")],
    name: Annotated[str, typer.Option(help="The pipeline loads as LANG_NAME.")] = "nested_ner",
    version: Annotated[str, typer.Option(help="Three parts, such as 1.10.0.")] = "0.0.0",
) -> None:
    """Build a wheel with `spacy package`, and check that the project kept its version."""
    from spacy.cli import package

    # The project runner reads --vars.version 1.10 as a number, so 1.1 may stand for either.
    doubtful = re.fullmatch(r"(\d+)\.(\d*[1-9])", version)
    advice = (
        f"`spacy project run` reads --vars.version {version}0 as the number {version}. "
        f"Give three parts: {version}0.0 or {version}.0."
    )
    if doubtful:
        previous = f"{doubtful[1]}.{10 * int(doubtful[2]) - 1}"
        if any(path.name.endswith(f"{name}-{previous}") for path in output.glob("*")):
            raise NestedNERError(f"{output} has version {previous}, later than {version}. {advice}")
    output.mkdir(parents=True, exist_ok=True)
    package(
        model,
        output,
        name=name,
        version=version,
        create_sdist=False,
        create_wheel=True,
        require_parent=True,
        force=True,
        silent=False,
    )
    if doubtful:
        msg.warn(f"The wheel has the version {version}.", advice)
