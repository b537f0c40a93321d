import csv
import io
import json
from types import SimpleNamespace

import pytest

from spacy_nested_ner.io.formats import ANNOTATION_FORMATS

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


def _csv(*rows):
    csv.writer(lines := io.StringIO(), lineterminator="\n").writerows(rows)
    return lines.getvalue()


def _conllu(miscs):
    rows = enumerate(zip(WORDS, miscs, strict=True), 1)
    return "".join(f"{n}\t{word}\t_\tX\t_\t_\t0\tdep\t_\t{misc}\n" for n, (word, misc) in rows)


def _bioc_json():
    annotations = [
        {"text": TEXT[s:e], "locations": [{"offset": s, "length": e - s}], "infons": {"type": x}}
        for s, e, x in SPANS
    ]
    passage = {"offset": 0, "text": TEXT, "annotations": annotations}
    return _json({"source": "", "documents": [{"id": "9", "passages": [passage]}]}, 1)


def _bioc_xml():
    annotations = "".join(
        f'<annotation><infon key="type">{x}</infon><location offset="{s}" length="{e - s}"/>'
        f"<text>{TEXT[s:e]}</text></annotation>\n"
        for s, e, x in SPANS
    )
    return (
        '<?xml version="1.0"?><!DOCTYPE collection SYSTEM "BioC.dtd">\n<collection><document>'
        f"<id>9</id><passage><offset>0</offset><text>{TEXT}</text>\n{annotations}"
        "</passage></document></collection>\n"
    )


def _xmi():
    spans = "".join(
        f'<c:Thing xmi:id="{n}" sofa="1" begin="{s}" end="{e}" kind="{x}"/>\n'
        for n, (s, e, x) in enumerate(SPANS, 2)
    )
    return (
        '<xmi:XMI xmlns:xmi="http://www.omg.org/XMI" xmlns:cas="http:///uima/cas.ecore" '
        f'xmlns:c="http:///webanno/custom.ecore">\n<cas:Sofa xmi:id="1" sofaString="{TEXT}"/>\n'
        f'{spans}<cas:View sofa="1" members="2 3 4"/></xmi:XMI>\n'
    )


def _cas_json():
    sofa = {"%ID": 1, "%TYPE": "uima.cas.Sofa", "sofaID": "_InitialView", "sofaString": TEXT}
    spans = [
        {"%ID": n, "%TYPE": "custom.Thing", "@sofa": 1, "begin": s, "end": e, "kind": x}
        for n, (s, e, x) in enumerate(SPANS, 2)
    ]
    views = {"_InitialView": {"%SOFA": 1, "%MEMBERS": [2, 3, 4]}}
    return _json({"%FEATURE_STRUCTURES": [sofa, *spans], "%VIEWS": views})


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
    "hugging-face.jsonl": _json({"tokens": WORDS, "ner_tags": OUTER, "nested_ner_tags": INNER}),
    "cluener.json": _json(
        {"text": TEXT, "label": {x: {TEXT[s:e]: [[s, e - 1]]} for s, e, x in SPANS}}
    ),
    "bioc.json": _bioc_json(),
    "bioc.xml": _bioc_xml(),
    "pubannotation.json": _json(
        {
            "text": TEXT,
            "denotations": [
                {"id": f"T{s}", "span": {"begin": s, "end": e}, "obj": x} for s, e, x in SPANS
            ],
        }
    ),
    "cas.xmi": _xmi(),
    "cas.json": _cas_json(),
    "tags.conllu": _conllu(f"NE={a}|{b}" for a, b in zip(OUTER, INNER, strict=True)),
    "corefud.conllu": "# newdoc id = a\n# global.Entity = eid-etype\n"
    + _conllu(["_", "Entity=(e1-ORG", "_", "_", "Entity=(e2-GPE)e1)", "_", "Entity=(e3-PER)", "_"]),
    "enamex.xml": '<DOC>\nThe <ENAMEX TYPE="ORG">Café Zoë of <ENAMEX TYPE="GPE">Lyon</ENAMEX>'
    '</ENAMEX> hired <ENAMEX TYPE="PER">Ana</ENAMEX> .\n</DOC>\n',
    "tei.xml": '<TEI><teiHeader><name>Bo</name></teiHeader><text><p>\n The <name type="ORG">Café\n'
    'Zoë of <rs type="GPE">Lyon</rs></name> hired <name type="PER">Ana</name> .</p></text></TEI>\n',
    "studio.csv": _csv(
        ["annotation_id", "annotator", "id", "body", "tags"], [1, 1, 7, TEXT, json.dumps(REGIONS)]
    ),
    "rows.csv": _csv(["text", "label", "start", "end"], *([TEXT, x, s, e] for s, e, x in SPANS)),
}
# What each is detected as, where that is not the start or the end of its name.
FORMATS = {
    **dict.fromkeys(["enamex.xml", "tei.xml"], "inline-xml"),
    **dict.fromkeys(["cas.xmi", "cas.json"], "uima"),
    "three.data": "three-lines",
    "studio.csv": "label-studio-csv",
    "rows.csv": "mention-table",
}


@pytest.fixture(params=SAMPLES)
def sample(request, write):
    """Each format in turn. `save` writes content under the sample's name, or another."""

    def save(content=SAMPLES[request.param], name=request.param):
        if name.lower().endswith(".ann"):
            write(name[:-3] + ("TXT" if name.isupper() else "txt"), TEXT)
        return write(name, content)

    mentions = [(TEXT[start:end], label) for start, end, label in SPANS]
    stem, _, suffix = request.param.partition(".")
    format = stem if stem in ANNOTATION_FORMATS else suffix.replace("jsonl", "json")
    return SimpleNamespace(
        format=FORMATS.get(request.param, format),
        name=request.param,
        content=SAMPLES[request.param],
        save=save,
        text=TEXT,
        mentions=mentions,
    )
