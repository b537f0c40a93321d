"""What the specifications of BioC, PubAnnotation, UIMA, CoNLL-U, TEI and Hugging Face allow."""

import json

import pytest

from spacy_nested_ner.errors import NestedNERError

WORDS, NUMBERS, NAMES = ["In", "New", "York"], [0, 1, 2], ["O", "B-LOC", "I-LOC"]
YORK = [("New York", "LOC")]
FEATURES = {"features": {"ner_tags": {"feature": {"names": NAMES}}, "pos": {"names": ["X"]}}}
CARD = """---
dataset_info:
  features:
  - name: pos_tags
    sequence:
      class_label:
        names:
          '0': NN
  - name: ner_tags
    sequence:
      class_label:
        names:
          '0': O
          '1': B-LOC
          '2': I-LOC
  splits:
---
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("label.json", json.dumps({name: number for number, name in enumerate(NAMES)})),
        ("config.json", json.dumps({"id2label": dict(enumerate(NAMES))})),
        ("dataset_info.json", json.dumps(FEATURES)),
        ("dataset_infos.json", json.dumps({"default": FEATURES})),
        ("labels.txt", "\n".join(NAMES)),
        ("README.md", CARD),
    ],
)
def test_the_names_of_integer_tags(write, read, name, content):
    path = write("in/train.jsonl", [{"tokens": WORDS, "pos_tags": [0] * 3, "ner_tags": NUMBERS}])
    with pytest.raises(NestedNERError, match=r"line 1: the tags are integers.*--tag-names"):
        read(path)
    assert read(path, tag_names="O,B-LOC,I-LOC").mentions == YORK
    assert read(path, tag_names=NAMES).mentions == YORK
    assert read(path, tag_names=str(write(f"other/{name}", content))).mentions == YORK
    write(f"in/{name}", content)
    assert read(path).mentions == read(path.parent).mentions == YORK
    assert read(path.parent).report.is_lossless


@pytest.mark.parametrize("name", ["README.md", "dataset_infos.json"])
def test_each_config_has_its_own_tag_names(write, read, name):
    names = {"en": ["O", "B-PER", "I-PER"], "en-US": NAMES}
    infos = {
        config: {"features": {"ner_tags": {"feature": {"names": each}}}}
        for config, each in names.items()
    }
    card = {"dataset_info": [{"config_name": config} | info for config, info in infos.items()]}
    card["configs"] = [{"config_name": "en-US", "data_files": [{"path": "us/*"}]}]
    content = json.dumps(infos) if name.endswith("json") else f"---\n{json.dumps(card)}\n---\n"
    for folder, file in enumerate(["en-US/a", "a_en-US", "en/a", "us/a"]):
        path = write(f"{folder}/{file}.jsonl", [{"tokens": WORDS, "ner_tags": NUMBERS}])
        path = write(f"{folder}/{name}", content).parent
        if file == "us/a" and name != "README.md":
            with pytest.raises(NestedNERError, match=r"configs \(en, en-US\).*--tag-names"):
                read(path)
        else:
            assert read(path).mentions == [("New York", "PER" if file == "en/a" else "LOC")]


def test_labels_that_are_numbers(write, read):
    path = write("a.jsonl", [{"text": "In New York", "spans": [[3, 11, 1]]}])
    assert read(path).mentions == [("New York", "1")]
    write("labels.txt", "PER\nLOC\n")
    assert read(path).mentions == YORK
    write("labels.txt", "LOC\n")
    with pytest.raises(NestedNERError, match="the label 1 has no name"):
        read(path)


def test_tokens_with_tags_in_other_shapes(write, read):
    for record in (
        {"words": WORDS, "labels": NAMES},
        {"tokens": WORDS, "tags": ["O", "LOC", "LOC"]},
        {"tokens": WORDS, "spans": ["LOC: New York"], "ner_tags": NAMES},
    ):
        assert read(write("a.jsonl", [record])).mentions == YORK
    record = {"tokens": ["To", "x", "@", "y"], "ner_tags": ["O", *["E-MAIL"] * 3]}
    record["space_after"] = [True, False, False, False]
    assert read(write("a.jsonl", [record])).mentions == [("x@y", "E-MAIL")]
    withheld = [{"tokens": WORDS, "tags": tags} for tags in ([0.0, 1.0, 2.0], [-1] * 3)]
    assert len(read(write("a.jsonl", withheld), tag_names=",".join(NAMES)).records) == 1


def test_parquet(read, tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    metadata = {"huggingface": json.dumps({"info": FEATURES})}
    table = arrow.table({"tokens": [WORDS], "ner_tags": [NUMBERS]}, metadata=metadata)
    parquet.write_table(table, path := tmp_path / "train.parquet")
    assert read(path).mentions == YORK
    whole = path.read_bytes()
    for at in range(0, len(whole), 7):
        path.write_bytes(whole[:at] + b"\x7f" + whole[at + 1 :])
        try:
            read(path)
        except NestedNERError as error:
            assert "train.parquet" in str(error)
    entities = {"start": [3], "end": [11], "label": ["LOC"]}
    parquet.write_table(arrow.table({"text": ["In New York"], "entities": [entities]}), path)
    assert read(path).mentions == YORK
    span = {"role": {"names": ["a", "b"]}, "label": {"names": ["PER", "LOC"]}}
    columns = {"text": ["In New York"], "entities": [[{"start": 3, "end": 11, "label": 1}]]}
    for feature in [span], {"feature": span}:
        metadata = {"huggingface": json.dumps({"info": {"features": {"entities": feature}}})}
        parquet.write_table(arrow.table(columns, metadata=metadata), path)
        assert read(path).mentions == YORK


@pytest.mark.parametrize("count", [len, lambda text: len(text.encode())])
def test_bioc_passages_sentences_and_fragments(write, read, count):
    text = "Über β cells. In the left and right arm."

    def annotation(label, *words):
        at = [{"offset": count(text[: text.index(w)]), "length": count(w)} for w in words]
        return {"infons": {"type": label}, "text": " ... ".join(words), "locations": at}

    title = {"offset": 0, "text": text[:13], "annotations": [annotation("cell", "β cells")]}
    sentence = {"offset": count(text[:14]), "text": text[14:]}
    sentence["annotations"] = [annotation("part", "right arm"), annotation("part", "left", "arm")]
    body = {"offset": count(text[:14]), "sentences": [sentence], "annotations": [annotation("x")]}
    path = write("a.json", json.dumps({"Service": [{"id": "1", "passages": [title, body]}]}))
    result = read(path, discontinuous="cover")
    assert [record.text for record in result.records] == [text]
    assert [found for found, _ in result.mentions] == ["β cells", "left and right arm", "right arm"]
    assert list(result.report.dropped) == ["about the whole document, with no location"]


def test_the_same_texts_in_another_format_are_read_once(write, read, tmp_path):
    write("x.PubTator.txt", "1|t|Oslo\n1|a|It is.\n1\t0\t4\tOslo\tLOC\n")
    passages = [{"offset": 0, "text": "Oslo"}, {"offset": 5, "text": "It is."}]
    write("x.BioC.json", [{"id": "1", "passages": passages}])
    assert len(read(tmp_path).records) == 1


def test_pubannotation_fragments_and_tracks(write, read):
    left, arm = {"begin": 0, "end": 4}, {"begin": 15, "end": 18}
    bag = {"denotations": [{"id": "T1", "span": [left, arm], "obj": "A"}]}
    chain = {
        "denotations": [
            {"id": "T1", "span": left, "obj": "_FRAGMENT"},
            {"id": "T2", "span": arm, "obj": "B"},
        ],
        "relations": [{"pred": "_lexicallyChainedTo", "subj": "T2", "obj": "T1"}],
    }
    tracks = [{"project": "one", **bag}, {"project": "two", **chain}]
    path = write("a.json", [{"text": "left and right arm", "sourceid": "7", "tracks": tracks}])
    assert read(path, discontinuous="split", layer="one").mentions == [("left", "A"), ("arm", "A")]
    result = read(path, discontinuous="cover", layer="two")
    assert (result.records[0].id, result.mentions) == ("7", [("left and right arm", "B")])


XMI = """<?xml version="1.1"?><xmi:XMI xmlns:xmi="http://www.omg.org/XMI"
xmlns:cas="http:///uima/cas.ecore" xmlns:c="http:///webanno/custom.ecore"
xmlns:s="http:///de/tudarmstadt/ukp/dkpro/core/api/segmentation/type.ecore"
xmlns:n="http:///de/tudarmstadt/ukp/dkpro/core/api/ner/type.ecore">
<s:Token xmi:id="2" sofa="1" begin="3" end="6"/><s:Sentence xmi:id="3" sofa="1" begin="7" end="15"/>
<c:Aspect xmi:id="4" sofa="1" begin="3" end="6" sure="yes"><tags>A</tags><tags>B</tags></c:Aspect>
<n:NamedEntity xmi:id="5" sofa="1" begin="3" end="6" value="PER" identifier="Q1"/>
<n:NamedEntity xmi:id="6" sofa="1" begin="7" end="9" value="DELETED"/>
<n:NamedEntity xmi:id="7" sofa="1" begin="13" end="15" value="PER"/>
<c:Link xmi:id="8" sofa="1" begin="3" end="6" Governor="5" Dependent="7" kind="knows"/>
<cas:Sofa xmi:id="1" sofaID="_InitialView" sofaString="&#55356;&#57225; Ana&#12;is by&#10;Bo"/>
<cas:View sofa="1" members="2 3 4 5 7 8"/></xmi:XMI>"""


def test_uima_layers_features_and_fragments(write, read):
    result = read(path := write("a.xmi", XMI))
    [record] = result.records
    assert (record.text, record.sentence_starts) == ("🎉 Ana\fis by\nBo", [6])
    assert result.mentions == [("Ana", "PER"), ("Bo", "PER")]
    assert read(path, layer="Aspect").mentions == [("Ana", "A"), ("Ana", "B")]
    assert read(path, layer="Aspect:sure").mentions == [("Ana", "yes")]
    path = write("a.xmi", XMI.replace("knows", "fragment"))
    assert read(path, discontinuous="cover").mentions == [("Ana\fis by\nBo", "PER")]


@pytest.mark.parametrize(
    ("features", "others", "labels"),
    [
        ('label="2"', "", ["2"]),
        ('code="31"', "", ["31"]),
        ('head="3" rank="1" what="PER"', "", ["PER"]),
        (
            'value="4"',
            '<cas:StringArray xmi:id="4"><elements>A</elements></cas:StringArray>',
            ["A"],
        ),
        ('concept="4"', '<c:Concept xmi:id="4" code="C9" label="PER"/>', ["PER"]),
        (
            'value="4"',
            '<cas:FSArray xmi:id="4" elements="5 6"/><c:Tag xmi:id="5" name="A"/>'
            '<c:Tag xmi:id="6" name="B"/>',
            ["A", "B"],
        ),
        (
            'value="4"',
            '<cas:NonEmptyStringList xmi:id="4" head="A" tail="5"/>'
            '<cas:EmptyStringList xmi:id="5"/>',
            ["A"],
        ),
    ],
)
def test_uima_labels_that_are_numbers_or_references(write, read, features, others, labels):
    xmi = (
        f'{XMI.partition("<s:Token")[0]}<cas:Sofa xmi:id="1" sofaString="Ana ran"/>{others}'
        f'<c:Span xmi:id="2" sofa="1" begin="0" end="3" {features}/>'
        '<s:Token xmi:id="3" sofa="1" begin="0" end="3"/></xmi:XMI>'
    )
    assert read(write("a.xmi", xmi)).mentions == [("Ana", label) for label in labels]


def test_uimas_older_json(write, read):
    view = {
        "Token": [{"sofa": 1, "end": 3}],
        "NamedEntity": [{"sofa": 1, "end": 3, "value": "PER"}, 9],
    }
    others = {
        "1": {"_type": "Sofa", "sofaString": "Ana and Bo"},
        "9": {"_type": "NamedEntity", "sofa": 1, "begin": 8, "end": 10, "value": "PER"},
    }
    path = write("a.json", [{"_views": {"_InitialView": view}, "_referenced_fss": others}])
    assert read(path).mentions == [("Ana", "PER"), ("Bo", "PER")]


def conllu(*rows):
    cells = (row.split() for row in rows)
    return "".join(f"{n}\t{word}\t_\tX\t_\t_\t_\t_\t_\t{misc}\n" for n, word, misc in cells)


def test_conllu_multiword_tokens_and_spaces(write, read):
    rows = ["1-2 Zum _", "1 Zu _", "2 dem _", "3 Rhein NER=B-LOC|SpaceAfter=No", "4 , _"]
    rows += ["5-6 Ana's _", "5 Ana NER=B-PER", "6 's _", "6.1 gone _", "7 boat Gloss=O"]
    result = read(write("a.conllu", "# sent_id = s\n" + conllu(*rows)))
    assert (result.records[0].id, result.records[0].text) == ("s", "Zum Rhein, Ana's boat")
    assert result.mentions == [("Rhein", "LOC"), ("Ana", "PER")]
    numbered = conllu("1 Ana NE=P_1-pf_2", "2 Quill NE=P_1", "3 ran _")
    assert read(write("a.conllu", numbered)).mentions == [("Ana Quill", "P"), ("Ana", "pf")]


@pytest.mark.parametrize(
    "misc",
    ["B-PER|SpaceAfter=No", "SpaceAfter=No|B-PER", "PER|SpaceAfter=No", "NE=B-PER|SpaceAfter=No"],
)
def test_conllu_tags_with_or_without_a_key(write, read, misc):
    result = read(
        write("a.conllu", conllu(f"1 Ana {misc}", "2 , O", "3 go O|SpaceAfter=No", "4 ! _"))
    )
    assert (result.records[0].text, result.mentions) == ("Ana, go!", [("Ana", "PER")])


@pytest.mark.parametrize(
    ("fields", "brackets", "mentions"),
    [
        ("eid-etype-head", ["(e1-a-1(e1-b-1)", "_", "e1)"], [("x y z", "a"), ("x", "b")]),
        ("GRP-etype", ["(1-a", "1)(2-b", "2)"], [("x y", "a"), ("y z", "b")]),
        ("eid-etype", ["(e1[1/2]-a)", "_", "(e1[2/2]-a)"], [("x y z", "a")]),
        ("entity-GRP", ["(place-1", "place-1)", "_"], [("x y", "place")]),
        ("eid-etype-head", ["(e1--1)", "_", "_"], [("x", "ENTITY")]),
    ],
)
def test_corefud_brackets(write, read, fields, brackets, mentions):
    rows = (f"{n} {'xyz'[n - 1]} Entity={each}" for n, each in enumerate(brackets, 1))
    path = write("a.conllu", f"# newdoc\n# global.Entity = {fields}\n{conllu(*rows)}")
    assert read(path, discontinuous="cover").mentions == mentions


def test_tei(write, read):
    xml = """<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader><persName>Bo</persName></teiHeader>
      <text><head>To <persName type="real">Ana</persName></head><p>From <placeName>Teal
        <lb break="no"/>ford<note>Near <placeName>Oslo</placeName>.</note></placeName>, in
        <choice><sic>Mya</sic><corr><date>May</date></corr></choice><del><name>X</name></del>.</p>
      </text></TEI>"""
    result = read(path := write("a.xml", xml))
    assert result.records[0].text == "To Ana\nFrom Tealford, in May.\nNear Oslo."
    assert result.mentions == [
        ("Ana", "persName"),
        ("Tealford", "placeName"),
        ("Oslo", "placeName"),
    ]
    assert (
        result.report.dropped.total == 1
        and "not read as mentions: date" in result.report.describe()
    )
    assert read(path, elements="date,persName@type").mentions == [("Ana", "real"), ("May", "date")]


def test_a_title_in_running_text_ends_no_line(write, read):
    editor = """<rs type="PER"><title>Vogue</title>'s editor</rs>"""
    body = f"<title>Plays</title><p><title>Hamlet</title>, said {editor}.</p>"
    result = read(write("a.xml", f"<TEI><text>{body}</text></TEI>"))
    assert result.records[0].text == "Plays\nHamlet, said Vogue's editor."
    assert result.mentions == [("Vogue's editor", "PER")]
    assert "not read as mentions: title" in result.report.describe()
    heading = write("b.xml", "<doc><title>Plays</title>By <persName>Ana</persName></doc>")
    assert read(heading).records[0].text == "Plays\nBy Ana"


def test_enamex_without_a_root_and_other_elements(write, read):
    marked = 'R&D at <ENAMEX TYPE="ORG">Quill</ENAMEX>\nin <TIMEX TYPE="DATE">May</TIMEX>'
    result = read(write("a.sgm", "".join(f"<DOC><DOCNO> {n} </DOCNO>{marked}</DOC>" for n in "ab")))
    assert [(r.id, r.text) for r in result.records] == [(n, "R&D at Quill\nin May") for n in "ab"]
    assert result.mentions == read(write("a.txt", marked)).mentions * 2
    assert result.mentions[:2] == [("Quill", "ORG"), ("May", "DATE")]
    sentence = "<sentence>Take <drug>zinc <form>pills</form></drug></sentence>"
    path = write("b.xml", f"<set>{sentence * 2}</set>")
    with pytest.raises(NestedNERError, match=r"elements sentence, drug, form.*--elements"):
        read(path)
    result = read(path, elements="drug,form")
    assert len(result.records) == 2
    assert result.mentions == [("zinc pills", "drug"), ("pills", "form")] * 2


@pytest.mark.parametrize(
    "body",
    [
        "<document><passage><offset>0</offset><text>&e;</text></passage></document>",
        '<x xmlns="http:///uima/cas.ecore">&e;</x>',
        "<TEI><persName>&e;</persName></TEI>",
    ],
)
def test_every_xml_format_has_the_same_guards(write, read, body):
    with pytest.raises(NestedNERError, match="entity 'e' is not expanded"):
        read(write("a.xml", f'<!DOCTYPE x [<!ENTITY e "text">]>{body}'))
    with pytest.raises(NestedNERError, match="nest deeper than the limit"):
        read(write("a.xml", body.replace("&e;", "<a>" * 999)))
