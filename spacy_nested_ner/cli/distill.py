from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from wasabi import msg, table

from ..errors import NestedNERError
from ..io.options import Options, TextOptions
from ..template import UNSET_DATA
from ._settings import parse_overrides, parse_reading_flags
from ._texts import TextColumn
from ._training import Configs, Epochs, GpuId, Overrides, Seed, Terms, Tokenizer, Transformer

if TYPE_CHECKING:
    from ..jobs.distill import Figures


def main(
    text: Annotated[str, typer.Argument(help="Unlabelled text: a file, folder or archive.")],
    corpus: Annotated[Path, typer.Argument(help="The folder for the corpus and its labels.")],
    output: Annotated[Path, typer.Argument(help="The folder for the models and the scores.")],
    data: Annotated[str, typer.Option(help="Annotations. Optional with --teacher.")] = "",
    teacher: Annotated[str, typer.Option(help="A pipeline that writes spans or entities.")] = "",
    teacher_key: Annotated[str, typer.Option(help="Its span group, or ents.")] = "",
    max_words: Annotated[int, typer.Option(min=1, help="The most words to label.")] = 500_000,
    lang: Annotated[str, typer.Option(help="The language of the tokenizer.")] = "en",
    settings: Annotated[str, typer.Option(help='Reading flags, as in "layer=all".')] = "",
    vectors: Annotated[str, typer.Option(help="A pipeline with static word vectors.")] = "",
    configs: Configs = Path("configs"),
    transformer: Transformer = "",
    tokenizer: Tokenizer = "fitted",
    epochs: Epochs = 0,
    seed: Seed = 0,
    gpu_id: GpuId = -1,
    overrides: Overrides = "",
    terms: Terms = "",
    group: Annotated[
        str, typer.Option(help="A field or id pattern that keeps its documents in one part.")
    ] = "",
    text_column: TextColumn = "text",
    encoding: Annotated[str, typer.Option(help="The encoding of the text. Default: found.")] = "",
) -> None:
    """Label text with a teacher, and train a fast student on it. Run it again to resume."""
    from ..evaluation.tables import format_report
    from ..jobs.distill import Distillation, distill
    from ..jobs.evaluate import write_evaluation
    from ..training.recipe import Recipe

    if not text:
        raise NestedNERError("Distilling needs unlabelled text. Name it with --vars.text PATH.")
    if teacher and data == UNSET_DATA:
        data = ""
    recipe = Recipe(
        configs / "default.cfg",
        corpus / "train.spacy",
        corpus / "dev.spacy",
        lang=lang,
        vectors=vectors,
        transformer=transformer,
        epochs=epochs,
        seed=seed,
        tokenizer=tokenizer,
        overrides=parse_overrides(overrides),
        gpu_id=gpu_id,
        terms=terms,
    )
    job = Distillation(
        recipe,
        text=Path(text),
        text_options=TextOptions(text_column=text_column, encoding=encoding or None),
        data=Path(data) if data else None,
        options=parse_reading_flags(settings, Options(group=group)),
        teacher=teacher,
        teacher_key=teacher_key,
        teacher_config=configs / "frozen.cfg",
        corpus=corpus,
        output=output,
        max_words=max_words,
    )
    result = distill(job, lambda note: print(note, flush=True))
    report = result.evaluation.report
    write_evaluation(result.evaluation, output / "metrics.json", output / "errors.html")
    print(format_report(report))
    rows = [("Teacher", *_cells(result.teacher)), ("Student", *_cells(result.student))]
    header = ("", "Test F1" if data else "Agreement (F1)", "Words a second", "MB")
    print(table(rows, header=header, divider=True, aligns=("l", "r", "r", "r")))
    for note in report["notes"]:
        print(f"Warning: {note}\n")
    msg.good(
        f"The student is {output / 'model-best'}, with metrics.json and errors.html beside it."
    )


def _cells(figures: "Figures") -> tuple[str, str, str]:
    f1 = "-" if figures.f1 is None else f"{100 * figures.f1:.1f}"
    return f1, f"{figures.words_per_second:,.0f}", f"{figures.megabytes:,.1f}"
