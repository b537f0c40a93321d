"""Files that could pass for something else give the right mentions, or say what is ambiguous."""

import io
import json
import zipfile

import pytest

from spacy_nested_ner.errors import NestedNERError
from spacy_nested_ner.io.terms import read_terms

TEXT = "The Bank of Ghana hired Ana."
SPANS = [(4, 17, "ORG"), (12, 17, "GPE"), (24, 27, "PER")]
BANK, GHANA, ANA = MENTIONS = [(TEXT[start:end], label) for start, end, label in SPANS]
HEADER = "#FORMAT=WebAnno TSV 3.3\n"


def warnings(result):
    assert not (result.report.warnings and result.report.is_lossless)
    return " ".join(result.report.warnings)


@pytest.mark.parametrize(
    "shape",
    [
        lambda s, e, x: [s, e - 1, x],
        lambda s, e, x: f"{s} {e} {x}",
        lambda s, e, x: [x, s, e],
        lambda s, e, x: {"Start": s, "End": e, "Type": x},
        lambda s, e, x: {"start_idx": s, "end_idx": e - 1, "type": x, "entity": TEXT[s:e]},
        lambda s, e, x: {"span": [s, e], "type": x, "name": "its usual name"},
        lambda s, e, x: {"offsets": [[s, e]], "type": x, "text": [TEXT[s:e]]},
        lambda s, e, x: {"offset": s, "length": e - s, "category": x},
    ],
)
@pytest.mark.parametrize("keys", [("text", "entities"), ("Text", "Label"), ("sentences", "ners")])
def test_shapes_of_json_by_character(write, read, shape, keys):
    record = dict(zip(keys, [TEXT, [shape(*span) for span in SPANS]], strict=True))
    assert read(write("a.jsonl", [record])).mentions == MENTIONS


def test_inclusive_ends_with_another_unit_or_by_flag(write, read):
    path = write(
        "a.jsonl", [{"text": f"🎉 {TEXT}", "label": [[s + 3, e + 2, x] for s, e, x in SPANS]}]
    )
    assert list(read(path).report.units) == ["utf-16,end-inclusive"]
    assert read(path).mentions == MENTIONS
    path = write("b.jsonl", [{"text": "Two cells", "label": [[4, 8, "X"]]}])
    with pytest.raises(NestedNERError, match=r"line 1: .*'cell' if .*'cells' if .*end-inclusive"):
        read(path)
    assert read(path, offsets="end-inclusive").mentions == [("cells", "X")]
    assert "inside a word" in warnings(read(path, offsets="end-exclusive"))


@pytest.mark.parametrize(
    "texts",
    [
        ["他去了[白鹭港]。", "[白鹭港]的灯塔", "[青石镇]很远"],  # a mention ends its clause
        ["[白鹭港]的灯塔", "[白鹭港]很远"],  # different characters follow one mention
        ["[서울]에 갔다", "[서울]은 크다", "[부산]에 갔다"],
        ["ไป[เชียงใหม่] แล้ว", "[ภูเก็ต]สวย"] * 4,
    ],
)
def test_ends_in_a_script_without_spaces(write, read, texts):
    def file(short, **others):
        spans = [[[text.index("["), text.index("]") - 1 - short, "L"]] for text in texts]
        plain = [text.replace("[", "").replace("]", "") for text in texts]
        rows = zip(plain, spans, strict=True)
        return write("a.jsonl", [{"text": text, "label": each} | others for text, each in rows])

    right = [(text[text.index("[") + 1 : text.index("]")], "L") for text in texts]
    assert read(file(0)).mentions == right
    with pytest.raises(NestedNERError, match=r"ambiguous.*--offsets"):
        read(file(1))
    assert read(file(1), offsets="code-points,end-inclusive").mentions == right
    doccano = read(file(1, Comments=[]), offsets="code-points")
    assert doccano.mentions == [(text[:-1], "L") for text, _ in right]


def test_token_ends_that_punctuation_contradicts(write, read):
    for record, ends, found in [
        ({"tokens": list("去白鹭港。"), "entities": [[1, 3, "L"]]}, "end-inclusive", "白鹭港"),
        (
            {"tokens": ["To", "Port", "Amber", "."], "ner": [[1, 3, "L"]]},
            "end-exclusive",
            "PortAmber",
        ),
    ]:
        with pytest.raises(NestedNERError, match=r"ambiguous.*--offsets"):
            read(path := write("a.jsonl", [record]))
        assert read(path, offsets=ends).mentions[0][0].replace(" ", "") == found


def test_of_argillas_records_only_responses_are_gold(write, read):
    def spans(*chosen):
        return {"value": [{"start": s, "end": e, "label": x} for s, e, x in chosen]}

    record = {"fields": {"body": TEXT}, "suggestions": {"ner": spans((0, 3, "ORG"))}}
    new = {"responses": {"ner": [spans(*SPANS) | {"user_id": "u"}]}, "status": "completed"}
    old = {"responses": [{"values": {"ner": spans(*SPANS)}, "user_id": "u", "status": "submitted"}]}
    unanswered = {"fields": {"body": "The end."}, "responses": {}, "status": "pending"}
    draft = {"fields": {"body": f"{TEXT} "}} | new | {"status": "pending"}
    for answered in new, old:
        result = read(write("a.jsonl", [record | answered, record | unanswered, draft]))
        assert (len(result.records), result.mentions) == (1, MENTIONS)


@pytest.mark.parametrize(
    "xml",
    [
        '<document><annotation><span start="4" end="8">Bank</span></annotation></document>',
        '<a><annotation><span start="4" end="8"/><spannedText>Bank</spannedText></annotation></a>',
        f'<a><TEXT>{TEXT}</TEXT><TAGS><span spans="4~8" text="Bank"/></TAGS></a>',
        "<data><entity><span>4,8</span><type>ORG</type></entity></data>",
    ],
)
def test_standoff_xml_is_not_taken_for_inline(write, read, xml):
    for options in {}, {"elements": "span"}:
        with pytest.raises(NestedNERError, match=r"a\.xml.*standoff XML"):
            read(write("a.xml", xml), **options)
    inline = write("b.xml", '<doc>The <span start="4" end="8" type="ORG">Bank</span></doc>')
    assert read(inline, elements="span").mentions == [("Bank", "ORG")]


def test_flags_name_the_fields_and_refusals_list_the_keys(write, read):
    marks = [{"at": {"from": s, "to": e}, "what": x} for s, e, x in SPANS]
    path = write("a.jsonl", [{"nr": 5, "body": TEXT, "text": "A title", "marks": marks}])
    with pytest.raises(NestedNERError, match=r"'nr', 'body', 'text', 'marks'.*--mentions-field"):
        read(path)
    outer = {"text_field": "body", "mentions_field": "marks", "id_field": "nr"}
    with pytest.raises(NestedNERError, match=r"keys are 'at', 'what'.*--start-field"):
        read(path, **outer)
    result = read(path, **outer, start_field="at.from", end_field="at.to", label_field="what")
    assert (result.records[0].id, result.mentions) == ("5", MENTIONS)


def test_tokens_counted_by_sentence(write, read):
    sentences = [["It", "rained", "."], ["Ana", "met", "old", "Bo", "."]]

    def file(*second):
        return write("a.jsonl", [{"sentences": sentences, "ner": [[], list(second)]}])

    both = [("Ana", "PER"), ("Bo", "PER")]
    assert read(file([0, 0, "PER"], [3, 3, "PER"])).mentions == both
    assert read(file([3, 3, "PER"], [6, 6, "PER"])).mentions == both
    assert read(file([3, 3, "PER"]), offsets="by-sentence").mentions == both[1:]
    with pytest.raises(NestedNERError, match=r"ambiguous.*by-document or by-sentence"):
        read(file([0, 0, "PER"], [6, 6, "PER"]))


@pytest.mark.parametrize("answer", ["yes", "reject"])
def test_a_doccano_column_named_answer(write, read, answer):
    record = {"id": 1, "text": TEXT, "answer": answer, "label": SPANS}
    assert read(write("a.jsonl", [record])).mentions == MENTIONS


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ({}, {"ground_truth": True}),
        ({"last_action": "accepted"}, {"ground_truth": True, "completed_by": 2}),
        ({"last_action": "rejected"}, {"completed_by": 2}),
        ({"reviews": [{"accepted": False}]}, {"completed_by": 2}),
        ({}, {"completed_by": 2, "reviews": [{"accepted": False}, {"accepted": True}]}),
        ({"was_cancelled": True}, {"last_action": "updated", "reviews": [{"accepted": False}]}),
    ],
)
def test_label_studios_verdicts(write, read, wrong, right):
    annotations = [
        {"completed_by": 1, "result": [{"value": {"start": 24, "end": 27, "labels": [label]}}]}
        | own
        for label, own in [("LOC", wrong), ("PER", right)]
    ]
    task = {"id": 1, "data": {"text": TEXT}, "annotations": annotations}
    assert read(write("a.jsonl", [task])).mentions == [ANA]


def test_documents_that_nobody_may_have_reached(write, read):
    lines = [{"id": n, "text": TEXT, "label": SPANS * (n < 2)} for n in range(10)]
    with pytest.raises(NestedNERError, match=r"8 of the 10 documents.*--empty"):
        read(path := write("a.jsonl", lines))
    assert len(read(path, empty="drop").records) == 2
    assert read(path, empty="negative").report.is_lossless


def test_a_file_that_yields_no_mentions(write, read):
    result = read(write("a.jsonl", [{"text": TEXT, "label": [], "found": SPANS}]))
    assert "no mentions" in warnings(result) and "'found'" in warnings(result)
    assert "no mentions" in warnings(read(write("a.iob", "In O\nOslo O\n")))


@pytest.mark.parametrize(
    ("content", "text", "mentions"),
    [
        ("In O\nNew B\nYork I\nRome B\n", None, [("New York", "ENTITY"), ("Rome", "ENTITY")]),
        ("word,tag\nIn,O\nNew,LOC\nYork,LOC\n", "In New York", [("New York", "LOC")]),
        ("May report\nTo\tO\nAna\tPER\nnow\tO\n", "To Ana now", [ANA]),
        ("May report\t\n\t\nTo\tO\nAna\tPER\nnow\tO\n", "To Ana now", [ANA]),
        ("在\tO\n北\tB-L\n京\tI-L\n2\tO\n0\tO\n年\tO\n", "在北京20年", [("北京", "L")]),
        ("住在\tO\nNew\tB-L\nYork\tI-L\n。\tO\n", "住在New York。", [("New York", "L")]),
        ("It\tO\nis\tO\n北京\tB-L\n", "It is 北京", [("北京", "L")]),
        ("sep=,\nword,tag\nTo,O\nAna,B-PER\n", "To Ana", [ANA]),
        ("May report,\nword,tag\nTo,O\nAna,B-PER\n", "To Ana", [ANA]),
        ("To\tO\nx@y\tE-MAIL\nor\tO\nAna\tPER\n", None, [("x@y", "E-MAIL"), ANA]),
        ("# id = 1\nTo\tO\nx@y\tE-MAIL\n", "To x@y", [("x@y", "E-MAIL")]),
        ("See O\nPart B-Heading 1\nOne I-Heading 1\n", None, [("Part One", "Heading 1")]),
        ("-DOCSTART- -X- O\nSee -X- _ O\nIt -X- _ B-Heading 0\n", None, [("It", "Heading 0")]),
        ("The\tO\n#Medline\tB-ORG\nstall\tO\n", "The #Medline stall", [("#Medline", "ORG")]),
        ('A\tO\n""""\tB-X\n","\tO\n', 'A " ,', [('"', "X")]),
        ('A\tO\n"\tB-X\n"b"\tO\n', 'A " "b"', [('"', "X")]),
        (
            "In, O, O\nOslo, B-ORG, O\nBank, I-ORG, B-X\n",
            None,
            [("Oslo Bank", "ORG"), ("Bank", "X")],
        ),
        ("word\ttag\tspace_after\nAna\tB-PER\tFalse\n!\tO\tTrue\nHi\tO\tTrue\n", "Ana! Hi", [ANA]),
        ("Ana\tB-PER|SpaceAfter=No\n!\tO\n", "Ana!", [ANA]),
        ("Ana\tB-PER\tNoSpaceAfter\n!\tO\t_\n", "Ana!", [ANA]),
    ],
)
def test_tag_columns_as_people_have_them(write, read, content, text, mentions):
    result = read(write("a.tsv", content))
    assert result.mentions == mentions
    assert text in (None, result.records[0].text) and result.records[0].tags is None


def test_a_stray_word_among_tags_without_a_label(write, read):
    with pytest.raises(NestedNERError, match="line 4"):
        read(write("a.tsv", "In\tO\nNew\tB\nYork\tI\nor\tOO\nso\tO\non\tO\n"))


def test_label_studios_tasks_are_documents(write, read):
    content = "-DOCSTART- -X- O\n" + "Hi -X- _ O\nAna -X- _ B-PER\n\n" * 3
    assert [record.text for record in read(write("a.conll", content)).records] == ["Hi Ana"] * 3


def test_columns_that_are_other_label_sets(write, read):
    rows = "Bank\tB-org\tB-firm\tO\nof\tI-org\tI-firm\tO\nOslo\tI-org\tI-firm\tB-loc\n.\tO\tO\tO\n"
    coarse, fine, inner = ("Bank of Oslo", "org"), ("Bank of Oslo", "firm"), ("Oslo", "loc")
    path = write("a.tsv", f"TOKEN\tNE-COARSE\tNE-FINE\tNE-NESTED\n# x:document_id = d\n{rows}")
    assert (read(path).records[0].id, read(path).mentions) == ("d", [coarse, inner])
    assert read(path, layer="NE-FINE,4").mentions == [fine, inner]
    assert read(path, layer="all").mentions == [coarse, fine, inner]
    result = read(write("b.tsv", rows * 5))
    assert result.mentions == [coarse, inner] * 5 and result.report.dropped.total == 5


def test_webanno_features_and_control_characters(write, read):
    def file(features):
        rows = "1-1\t0-3\tAna\thigh\tPER\n1-2\t4-7\ta\bb\t_\t_\n1-3\t8-9\té\t_\t_\n"
        text = "#Text=Ana a\\bb\\\x01\\u00e9"
        return write("a.tsv", f"{HEADER}#T_SP=x.Thing|{features}\n\n{text}\n{rows}")

    result = read(file("certainty|entityType"))
    assert (result.records[0].text, result.mentions) == ("Ana a\bb\x01é", [ANA])
    assert not warnings(result)
    assert "--layer Thing:second" in warnings(read(file("first|second")))
    assert read(file("first|second"), layer="Thing:second").mentions == [ANA]


@pytest.mark.parametrize("zipped", [False, True])
def test_the_originals_of_a_project_are_not_gold(write, read, tmp_path, zipped):
    def export(name, label):
        content = f"Hi O\nAna B-{label}\n"
        if zipped and not name.startswith("source"):
            with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
                archive.writestr("export.conll", content)
            name, content = name.replace(".conll", ".zip"), packed.getvalue()
        write(name, content)

    export("source/a.iob", "ORG")
    write("exportedproject.json", json.dumps({"name": "x"}))
    with pytest.raises(NestedNERError, match="secondary format"):
        read(tmp_path)
    export("annotation/a.iob/INITIAL_CAS.conll", "ORG")
    export("annotation/a.iob/bo.conll", "LOC")
    export("curation/a.iob/CURATION_USER.conll", "PER")
    assert read(tmp_path).mentions == [ANA]
    assert read(tmp_path, annotator="bo").mentions == [("Ana", "LOC")]


def test_a_row_of_totals_is_no_document_and_a_title_no_term(write, read):
    path = write("a.csv", "text,label,start,end\nAna ran,PER,0,3\nBo sat,PER,0,2\nTotal,2,,\n")
    assert [each.text for each in read(path).records] == ["Ana ran", "Bo sat"]
    with pytest.raises(NestedNERError, match=r"line 1: .*may be a title"):
        read_terms(write("b.csv", "Our drugs\naspirin,DRUG\ninsulin,DRUG\nheparin,DRUG\n"))
