"""How the CPU time of reading grows with the input, for each format, on generated files.

python benchmarks/formats_speed.py [SENTENCES]

Where a format can, it holds all sentences in one document, which is the harder case.
"""

import csv
import io
import json
import sys
import tempfile
import time
from pathlib import Path

from spacy_nested_ner.corpus.reading import read_documents
from spacy_nested_ner.io.options import Options
from spacy_nested_ner.io.report import Report

SENTENCE = "The Bank of Ghana hired Zoë today . "
WORDS = SENTENCE.split()
SPANS = [(4, 17, "ORG"), (12, 17, "GPE"), (24, 27, "PER")]
NAMES, TAGS = ["O", "B-ORG", "I-ORG", "B-PER"], [0, 1, 2, 2, 0, 3, 0, 0]
BRACKETS = ["_", "(e1-org", "_", "(e2-gpe)e1)", "_", "(e3-per)", "_", "_"]
REPEATS = 5


def table(rows):
    csv.writer(lines := io.StringIO()).writerows(rows)
    return lines.getvalue()


def conllu(key, values):
    rows = enumerate(zip(WORDS, values, strict=True), 1)
    return (
        "".join(f"{n}\t{word}\t_\tX\t_\t_\t0\tdep\t_\t{key}={x}\n" for n, (word, x) in rows) + "\n"
    )


def generate(size):
    """Each format's files, by name."""
    text, shifts = SENTENCE * size, range(0, len(SENTENCE) * size, len(SENTENCE))
    spans = [(s + shift, e + shift, label) for shift in shifts for s, e, label in SPANS]
    tags = [NAMES[tag] for tag in TAGS]
    records = [{"tokens": WORDS, "ner_tags": TAGS}] * size
    yield "Hugging Face JSON", {"a.json": json.dumps(records), "labels.json": json.dumps(NAMES)}
    yield "Hugging Face Parquet", {"a.parquet": parquet(records), "labels.json": json.dumps(NAMES)}
    inclusive = [{"start_idx": s, "end_idx": e - 1, "type": x} for s, e, x in spans]
    yield "JSON, inclusive ends", {"a.json": json.dumps({"text": text, "entities": inclusive})}
    marks = [
        {"infons": {"type": x}, "locations": [{"offset": s, "length": e - s}]} for s, e, x in spans
    ]
    passages = [
        {"offset": shift, "text": SENTENCE.strip(), "annotations": marks[3 * n : 3 * n + 3]}
        for n, shift in enumerate(shifts)
    ]
    yield "BioC JSON", {"a.json": json.dumps({"documents": [{"id": "1", "passages": passages}]})}
    xml = "".join(
        f'<annotation><infon key="type">{x}</infon><location offset="{s}" length="{e - s}"/>'
        "</annotation>\n"
        for s, e, x in spans
    )
    xml = f"<document><passage><offset>0</offset><text>{text}</text>{xml}</passage></document>"
    yield "BioC XML", {"a.xml": xml}
    marks = [{"id": f"{s}", "span": {"begin": s, "end": e}, "obj": x} for s, e, x in spans]
    yield "PubAnnotation", {"a.json": json.dumps({"text": text, "denotations": marks})}
    xml = "".join(
        f'<c:N xmi:id="{s}" sofa="1" begin="{s}" end="{e}" value="{x}"/>\n' for s, e, x in spans
    )
    sofa = f'<cas:Sofa xmi:id="1" sofaString="{text}"/>'
    yield "UIMA XMI", {"a.xmi": f'<XMI xmlns:cas="http:///uima/cas.ecore">{sofa}{xml}</XMI>'}
    marks = [
        {"%ID": s, "%TYPE": "c.N", "@sofa": 1, "begin": s, "end": e, "value": x}
        for s, e, x in spans
    ]
    sofa = {"%ID": 1, "%TYPE": "uima.cas.Sofa", "sofaString": text}
    yield "UIMA JSON", {"a.json": json.dumps({"%FEATURE_STRUCTURES": [sofa, *marks]})}
    yield "CoNLL-U", {"a.conllu": conllu("name", tags) * size}
    yield "CorefUD", {"a.conllu": "# newdoc\n" + conllu("Entity", BRACKETS) * size}
    xml = "The <orgName>Bank of <placeName>Ghana</placeName></orgName> hired Zoë today. " * size
    yield "Inline XML", {"a.xml": f"<TEI><text><p>{xml}</p></text></TEI>"}
    regions = json.dumps([{"start": s, "end": e, "labels": [x]} for s, e, x in SPANS])
    rows = [("annotation_id", "annotator", "id", "label", "text")]
    rows += [(n, 1, n, regions, SENTENCE) for n in range(size)]
    yield "Label Studio CSV", {"a.csv": table(rows)}
    lines = "".join(f"{word} -X- _ {tag}\n" for word, tag in zip(WORDS, tags, strict=True))
    yield "Label Studio CoNLL", {"a.conll": "-DOCSTART- -X- O\n" + f"{lines}\n" * size}
    lines = "".join(f"{word}\t{tag[2:] or tag}\n" for word, tag in zip(WORDS, tags, strict=True))
    yield "Tags with no prefix", {"a.tsv": f"{lines}\n" * size}
    rows = [("doc_id", "start", "end", "label"), *((n, *s) for n in range(size) for s in SPANS)]
    texts = table([("id", "text"), *((n, SENTENCE) for n in range(size))])
    yield "Table of mentions", {"a.csv": table(rows), "texts.csv": texts}


def parquet(records):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), data := io.BytesIO())
    return data.getvalue()


def seconds(files):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(
                content.encode() if isinstance(content, str) else content
            )
        times = []
        for _ in range(REPEATS):
            started = time.process_time()
            read_documents(Path(folder), Options(), report := Report())
            times.append(time.process_time() - started)
            assert report.kept and report.is_lossless, report.describe()
        return min(times)


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 300
    for (name, small), (_, large) in zip(generate(size), generate(size * 10), strict=True):
        once, tenfold = seconds(small), seconds(large)
        print(f"| {name} | {once * 1000:.0f} ms | {tenfold * 1000:.0f} ms | {tenfold / once:.1f} |")
