"""The options of the commands that can spread their work."""

from typing import Annotated

import typer

NProcess = Annotated[
    int | None,
    typer.Option(
        "--n-process", "-n", help="Processes, or -1 for one per core. Default: 1, or all of Ray's."
    ),
]
Ray = Annotated[bool, typer.Option("--ray", help="Run on a local Ray, started for this job.")]
RayAddress = Annotated[str, typer.Option(help="Run on the Ray cluster at this address.")]
