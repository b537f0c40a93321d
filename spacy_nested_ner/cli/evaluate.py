from typing import Annotated

import typer

from ..io.options import Options
from ._reading import Verbose, with_reading_flags
from ._results import Gold, Html, Output, Part, SpansKey, check_targets, print_ending
from ._training import GpuId


@with_reading_flags
def main(
    model: Annotated[str, typer.Argument(help="A pipeline that writes spans: a folder or a name.")],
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
    """Score a pipeline on annotated data, overall and by label, depth, nesting and length."""
    from ..evaluation.tables import format_report
    from ..jobs.evaluate import evaluate, read_gold, write_evaluation
    from ..pipeline.loading import use_gpu

    check_targets(data, output, html)
    use_gpu(gpu_id)
    evaluation = evaluate(model, read_gold(data, options, part), spans_key=spans_key)
    print(f"Read {data}\n{evaluation.account.describe(verbose)}\n")
    print(format_report(evaluation.report))
    write_evaluation(evaluation, output, html)
    print_ending(evaluation.report["notes"], output, html)
