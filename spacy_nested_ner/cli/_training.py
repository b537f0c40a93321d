"""The options of the commands that train."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Configs = Annotated[
    Path, typer.Option(exists=True, file_okay=False, help="The project's folder of configs.")
]
Transformer = Annotated[str, typer.Option(help="A Hugging Face model or folder.")]
Tokenizer = Annotated[
    Literal["fitted", "stock"], typer.Option(help="fitted also splits where mentions end.")
]
Epochs = Annotated[float, typer.Option(min=0, help="0 chooses by the corpus's size.")]
Seed = Annotated[int, typer.Option(help="The random seed.")]
GpuId = Annotated[int, typer.Option(help="The GPU to use, or -1 for the CPU.")]
Overrides = Annotated[
    str, typer.Option(help='Config settings: "training.dropout=0.2 section.key=value".')
]
Terms = Annotated[str, typer.Option(help="A list of terms: a table, or one a line.")]
