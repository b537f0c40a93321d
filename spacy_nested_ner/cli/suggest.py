from pathlib import Path
from typing import Annotated

import typer

from ..errors import NestedNERError
from ..io.formats import TOOLS, choose_writer
from ..io.options import Options, TextOptions
from ._reading import Encoding
from ._texts import IdColumn, InputFormat, MaxLength, TextColumn
from ._training import GpuId
from ._writing import BratConfig


def main(
    model: Annotated[str, typer.Argument(help="A trained pipeline's folder or package name.")],
    pool: Annotated[Path, typer.Argument(help="Unlabelled texts: a file, folder or archive.")],
    output: Annotated[Path, typer.Argument(help="The file or folder for the annotation tool.")],
    n: Annotated[int, typer.Option("-n", "--n", min=1, help="How many texts to pick.")] = 50,
    to: Annotated[
        str | None, typer.Option(help=f"{', '.join(TOOLS)}. Default: by the output's extension.")
    ] = None,
    exclude: Annotated[
        Path | None, typer.Option(help="Annotations whose texts are done, such as corpus/.")
    ] = None,
    text_column: TextColumn = "text",
    id_column: IdColumn = None,
    input_format: InputFormat = None,
    max_length: MaxLength = None,
    encoding: Encoding = None,
    brat_config: BratConfig = None,
    gpu_id: GpuId = -1,
) -> None:
    """Pick the texts most worth annotating, and write them with the model's mentions."""
    from ..corpus.reading import read_documents
    from ..io.format import Setup
    from ..io.report import Report
    from ..io.texts import Texts
    from ..io.writing import find_brat_config, write_documents
    from ..jobs.suggest import suggest
    from ..pipeline.loading import find_labels, find_spans_key, load_pipeline, use_gpu

    if output.resolve() in (pool.resolve(), exclude and exclude.resolve()):
        raise NestedNERError(f"{output} is an input. Name another output.")
    chosen = choose_writer(output, to)
    if chosen not in (*TOOLS, "spacy"):
        raise NestedNERError(f"Name the tool that will read {output} with --to {'|'.join(TOOLS)}.")
    config = find_brat_config(brat_config, pool) if chosen == "brat" else ""
    options = TextOptions(
        format=input_format, encoding=encoding, text_column=text_column, id_column=id_column
    )
    texts = Texts(pool, options, leave_out=output)
    done = read_documents(exclude, Options(), Report()) if exclude else []
    use_gpu(gpu_id)
    nlp = load_pipeline(model)
    nlp.max_length = max_length or nlp.max_length
    documents, n_pool, n_annotated, n_repeated = suggest(nlp, texts.strictly(), n, done)
    setup = Setup(find_labels(nlp, find_spans_key(nlp)), config)
    for note in (*texts.notes(), *write_documents(documents, output.resolve(), chosen, setup)):
        print(note)
    print(
        f"Of the pool's {n_pool:,} texts, {n_annotated:,} are annotated already and "
        f"{n_repeated:,} repeat another.\nWrote {len(documents):,} texts "
        f"({sum(len(each.tokens or ()) for each in documents):,} words), best first, to {output}"
    )
