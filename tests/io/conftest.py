import json
from types import SimpleNamespace

import pytest

# One annotated sentence in each format that is a single file.
TEXT = "The Café Zoë of Lyon hired Ana ."
SPANS = [(4, 20, "ORG"), (16, 20, "GPE"), (27, 30, "PER")]
WORDS = TEXT.split()
TOKEN_SPANS = [(1, 5, "ORG"), (4, 5, "GPE"), (6, 7, "PER")]
OUTER = ["O", "B-ORG", "I-ORG", "I-ORG", "I-ORG", "O", "B-PER", "O"]
INNER = ["O", "O", "O", "O", "B-GPE", "O", "O", "O"]
REGIONS = [{"start": s, "end": e, "text": TEXT[s:e], "labels": [label]} for s, e, label in SPANS]


def _json(value, indent=None):
    return json.dumps(value, ensure_ascii=False, indent=indent) + "\n"


def _webanno():
    lines = ["#FORMAT=WebAnno TSV 3.3", "#T_SP=custom.Entity|value", "", "", f"#Text={TEXT}"]
    cells = ["_", "ORG[1]", "ORG[1]", "ORG[1]", "ORG[1]|GPE[2]", "_", "PER", "_"]
    for number, (word, cell) in enumerate(zip(WORDS, cells, strict=True), 1):
        start = TEXT.index(word)
        lines.append(f"1-{number}\t{start}-{start + len(word)}\t{word}\t{cell}\t")
    return "\n".join(lines) + "\n"


SAMPLES = {
    "prodigy.jsonl": _json(
        {
            "text": TEXT,
            "spans": [{"start": s, "end": e, "label": label} for s, e, label in SPANS],
            "answer": "accept",
        }
    ),
    "doccano.jsonl": _json({"id": 7, "text": TEXT, "label": SPANS}),
    "v2.json": _json([[TEXT, {"entities": SPANS}]], 1),
    "studio.json": _json(
        [
            {
                "id": 7,
                "data": {"body": TEXT},
                "annotations": [{"result": [{"value": r} for r in REGIONS]}],
            }
        ],
        1,
    ),
    "studio-min.json": _json([{"id": 7, "body": TEXT, "tags": REGIONS, "annotation_id": 1}]),
    "gliner.json": _json(
        [{"tokenized_text": WORDS, "ner": [[s, e - 1, label] for s, e, label in TOKEN_SPANS]}]
    ),
    "dygie.jsonl": _json(
        {
            "doc_key": "a",
            "sentences": [WORDS[:5], WORDS[5:]],
            "ner": [[[1, 4, "ORG"], [4, 4, "GPE"]], [[6, 6, "PER"]]],
        }
    ),
    "spert.json": _json(
        [
            {
                "tokens": WORDS,
                "entities": [{"start": s, "end": e, "type": x} for s, e, x in TOKEN_SPANS],
            }
        ]
    ),
    "columns.iob2": "".join("\t".join(row) + "\n" for row in zip(WORDS, OUTER, INNER, strict=True)),
    "three.data": f"{TEXT}\nDT NNP NNP IN NNP VBD NNP .\n1,5 ORG|4,5 GPE|6,7 PER\n\n",
    "abstracts.pubtator": f"9|t|{TEXT[:20]}\n9|a|{TEXT[21:]}\n"
    + "".join(f"9\t{s}\t{e}\t{TEXT[s:e]}\t{label}\t-\n" for s, e, label in SPANS)
    + "9\tBind\t1\t2\n\n",
    "webanno.tsv": _webanno(),
    "genia.xml": '<?xml version="1.0"?>\n<set><article>\n<sentence>The <cons sem="ORG">Café Zoë of '
    '<cons sem="GPE">Lyon</cons></cons> hired <cons sem="PER">Ana</cons> .</sentence>\n'
    "</article></set>\n",
    "brat.ann": "".join(
        f"T{n}\t{label} {s} {e}\t{TEXT[s:e]}\n" for n, (s, e, label) in enumerate(SPANS, 1)
    ),
}


@pytest.fixture(params=SAMPLES)
def sample(request, write):
    """Each format in turn. `save` writes content under the sample's name, or another."""

    def save(content=SAMPLES[request.param], name=request.param):
        if name.lower().endswith(".ann"):
            write(name[:-3] + ("TXT" if name.isupper() else "txt"), TEXT)
        return write(name, content)

    mentions = [(TEXT[start:end], label) for start, end, label in SPANS]
    return SimpleNamespace(
        name=request.param, content=SAMPLES[request.param], save=save, text=TEXT, mentions=mentions
    )
