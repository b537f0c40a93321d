from typing import Annotated

import typer

from ..io.options import Options
from ._reading import Verbose, with_reading_flags
from ._results import Gold, Html, Output, Part, SpansKey, check_targets, print_ending
from ._training import GpuId


@with_reading_flags
def main(
    a: Annotated[str, typer.Argument(help="The earlier pipeline: a folder or a name.")],
    b: Annotated[str, typer.Argument(help="The new pipeline.")],
    data: Gold,
    *,
    output: Output = None,
    html: Html = None,
    spans_key: SpansKey = None,
    part: Part = None,
    gpu_id: GpuId = -1,
    verbose: Verbose = False,
    options: Options,
) -> None:
    """Say whether pipeline B is better than A by more than noise, and what it fixed and broke."""
    from ..evaluation.difference import build_difference_tables
    from ..evaluation.tables import format_tables
    from ..jobs.compare import compare, write_contest
    from ..jobs.evaluate import read_gold
    from ..pipeline.loading import use_gpu

    check_targets(data, output, html)
    use_gpu(gpu_id)
    gold = read_gold(data, options, part)
    contest = compare(a, b, gold, spans_key=spans_key)
    report = contest.report
    documents, changes = report["documents"], report["changes"]
    seen = ("not known" if n is None else f"{n:,}" for n in documents["training_text"].values())
    print(f"Read {data}\n{gold.account.describe(verbose)}\n\nA: {a}\nB: {b}")
    print(format_tables(build_difference_tables(report)))
    print(f"Documents compared: {documents['compared']:,}")
    print("Training text among the documents: {} for A, {} for B".format(*seen))
    print(f"B fixed {changes['fixed']:,} of A's errors, and made {changes['broke']:,} new ones.")
    print(f"\n{report['verdict']}")
    write_contest(contest, output, html)
    print_ending(report["notes"], output, html)
