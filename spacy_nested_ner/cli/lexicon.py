from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import NestedNERError
from ._reading import Encoding
from ._texts import TextColumn
from ._workers import NProcess, Ray, RayAddress

if TYPE_CHECKING:
    from ..training.lexicon_step import LexiconReport

_EXAMPLES = 4


def main(
    corpus: Annotated[Path, typer.Argument(help="The training corpus, as a .spacy file.")],
    output: Annotated[Path, typer.Argument(help="The lexicon file to write.")],
    lang: Annotated[str, typer.Option(help="The language whose tokenizer splits --text.")] = "en",
    kind: Annotated[
        str,
        typer.Option(
            help="word-pmi, word-frequency, tag-pmi or tag-frequency. "
            "auto is tag-pmi where there are tags, else word-pmi."
        ),
    ] = "auto",
    text: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH", help="Unlabelled text: a file, folder or archive. Repeatable."
        ),
    ] = None,
    text_column: TextColumn = "text",
    tagger: Annotated[str, typer.Option(help="A spaCy pipeline for text that has no tags.")] = "",
    threshold: Annotated[
        str, typer.Option(metavar="NUMBER", help="The least PMI or count. Default: the paper's.")
    ] = "",
    encoding: Encoding = None,
    n_process: NProcess = None,
    ray: Ray = False,
    ray_address: RayAddress = "",
) -> None:
    """Build the lexicon of n-grams and word vectors from a corpus and any unlabelled text."""
    from ..jobs.runners import open_runner
    from ..training.lexicon_step import run_lexicon_job

    # A project workflow passes an empty string for an option that is not set.
    texts = [Path(path) for path in text or [] if path]
    try:
        least = float(threshold) if threshold else None
    except ValueError:
        raise NestedNERError(f"--threshold must be a number, not {threshold!r}.") from None
    if output.is_dir() or output.resolve() in [path.resolve() for path in (corpus, *texts)]:
        raise NestedNERError(f"{output} is a folder or an input. Name a new file for the lexicon.")
    with open_runner(n_process, ray, ray_address) as run:
        report = run_lexicon_job(
            corpus,
            texts,
            lang=lang,
            kind=kind or "auto",
            tagger=tagger,
            threshold=least,
            text_column=text_column,
            encoding=encoding or None,
            run=run,
        )
    report.lexicon.to_disk(output)
    _print_summary(report)
    print(f"Wrote {output}")


def _print_summary(report: "LexiconReport") -> None:
    lexicon = report.lexicon
    for note in report.notes:
        print(note)
    print(
        f"A {lexicon.kind} lexicon (threshold {report.threshold:g}) from {report.n_words:,} words: "
        f"{len(lexicon.ngrams):,} n-grams and {lexicon.vectors.any(axis=1).sum():,} word vectors."
    )
    lengths = (lexicon.ngrams >= 0).sum(axis=1)
    if len(lengths):
        print("Words  N-grams  Most frequent")
    for length in sorted(set(lengths.tolist())):
        rows = lexicon.ngrams[lengths == length, :length]
        examples = [" ".join(lexicon.words[word] for word in row) for row in rows[:_EXAMPLES]]
        while len(examples) > 1 and len(" | ".join(examples)) > 80:
            examples.pop()
        print(f"{length:5}  {len(rows):7,}  {' | '.join(examples)}")
