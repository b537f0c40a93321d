import random

import pytest

BANK, GHANA = ("Bank of Ghana", "ORG"), ("Ghana", "GPE")
HEADER = "#FORMAT=WebAnno TSV 3.3\n"


def test_brat_lines(write, read):
    write("a.txt", "pain in left and\nright arm 7 ")
    lines = [
        "T1\tbody part 2 8 12;23 26\tleft arm",
        "R1\tat Arg1:T1 Arg2:T2",
        "T2\tsign 0 5\tpain ",
        "#1\tAnnotatorNotes T2\tT3 is next",
        "T3\tside 8 22\tleft and\nright",
        "a stray line",
        "T4\tsign 0 4\tpain",
        "T5\tnumber 27 28",
        "T6\tsign 3 3\t",
        "*\tEquiv T1 T2\n",
    ]
    result = read(path := write("a.ann", "\n".join(lines)), discontinuous="drop")
    whole = [("pain", "sign"), ("left and\nright", "side"), ("7", "number")]
    assert result.mentions == whole
    described = result.report.describe()
    assert "6 read = 2 kept + 1 adjusted + 3 dropped" in described
    assert f"discontinuous (see --discontinuous): 1\n      {path}, line 1" in described
    assert f"not brat annotations were skipped: 1\n      {path}, line 7" in described

    def added(**options):
        return sorted(set(read(path, **options).mentions) - set(whole))

    assert ((8, 12), (23, 26)) in [each.fragments for each in read(path).records[0].mentions]
    assert added(discontinuous="join") == []
    assert added(discontinuous="cover") == [("left and\nright arm", "body part 2")]
    assert added(discontinuous="split") == [("arm", "body part 2"), ("left", "body part 2")]
    assert read(path, duplicates="keep").mentions.count(("pain", "sign")) == 2


def test_brat_mention_over_a_line_end_is_joined(write, read):
    write("a.txt", "the Bank of\nGhana")
    path = write("a.ann", "T1\tORG 4 11;12 17\tBank of Ghana\nT2\tGPE 12 17\tGhana\n")
    dropped = read(path, discontinuous="drop")
    assert dropped.mentions == [GHANA]
    assert "whitespace (see --discontinuous): 1" in dropped.report.describe()
    result = read(path)
    assert result.mentions == [("Bank of\nGhana", "ORG"), GHANA]
    assert "2 read = 1 kept + 1 adjusted + 0 dropped" in result.report.describe()


@pytest.mark.parametrize("start", [7, 9])
def test_pubtator_title_with_blanks_at_its_end_counted_or_not(write, read, start):
    lines = f"1|t|Banks.  \n1|a|Ghana has one.  \n1\t{start}\t{start + 5}\tGhana\tGPE  \n"
    assert read(write("a.txt", lines)).mentions == [GHANA]


def test_brat_folders_of_annotators(write, read, tmp_path):
    for folder, lines in ("one", "T1\tORG 0 13\tBank of Ghana\n"), ("two", "T1\tGPE 8 13\tGhana\n"):
        write(f"{folder}/a.txt", "Bank of Ghana")
        write(f"{folder}/a.ann", lines)
    write("one/b.txt", "No entities")
    write("one/b.ann", "")
    records = read(tmp_path, prefer="one", empty="negative").records
    assert [(r.id, len(r.mentions)) for r in records] == [("a", 1), ("b", 0)]
    assert read(tmp_path, annotator="two").mentions == [GHANA]
    assert read(tmp_path / "one/a.txt").mentions == [BANK]


@pytest.mark.parametrize(
    "content",
    [
        "Bank I-ORG O\nof I-ORG O\nGhana I-ORG I-GPE\n",
        "Bank B-ORG O\nof I-ORG O\nGhana E-ORG S-GPE\n",
        "Bank\tB-ORG\nof\tI-ORG\nGhana\tL-ORG\tU-GPE\t\n",
        "Bank b-org o\nof i-ORG o\nGhana I-Org b-gpe\n",
        "Bank B-ORG\nof I-ORG\nGhana I-ORG|B-GPE\n",
        "#\thttp://example.org\t[2010]\n1\tBank\tB-ORG\tO\n2\tof\tI-ORG\tO\n3\tGhana\tI-ORG\tB-GPE\n",
        "Bank NNP B-NP B-ORG O\nof IN B-PP I-ORG O\nGhana NNP B-NP I-ORG B-GPE\n",
        "TOKEN\tNE\tNESTED\tMISC\nBank\tB-ORG\tO\tx\nof\tI-ORG\tO\t_\nGhana\tI-ORG\tB-GPE\tEnd\n",
        "Bank\t\tB-ORG\tO\nof    I-ORG\tO\nGhana\tI-ORG   B-GPE\n",
        'word;outer;inner\n"Bank";"B-ORG";"O"\nof;I-ORG;O\nGhana;I-ORG;B-GPE\n;;\n',
        "Bank of Ghana\nNNP IN NNP\n0,3,0,1 ORG|2,3,2,3 GPE\n",
        "Bank of Ghana\n0,3 ORG|2,3 G#GPE\n",
        "Bank of Ghana\n\n0,3 ORG|2,3 GPE\n",
    ],
)
def test_each_kind_of_table(write, read, content):
    result = read(write("a.txt", content))
    assert ([r.text for r in result.records], result.mentions) == ([BANK[0]], [BANK, GHANA])


def test_columns_with_odd_tokens(write, read):
    content = "# a comment\n# O\nNew York B-GPE\nO O\nB-cell I-X\n-DOCSTART-ish O\nand O\nso O\n"
    result = read(write("a.iob", content))
    assert result.records[0].text == "# New York O B-cell -DOCSTART-ish and so"
    assert result.mentions == [("New York", "GPE"), ("B-cell", "X")]
    assert result.report.adjusted["began with an I- tag"][0].line == 5


def test_a_row_with_spaces_among_rows_with_tabs(write, read):
    result = read(write("a.tsv", "in\tO\tO\n" * 5 + "New York\tB-GPE\tO\nAna B-PER\tO\n"))
    assert result.mentions == [("New York", "GPE"), ("Ana", "PER")]


def test_columns_know_documents_sentences_tags_and_layers(write, read):
    start = "-DOCSTART- -X- O O\n\n"
    content = f"{start}Hi UH O O\n\nAna NNP B-PER B-X\n\n# newdoc id = second\nBo NNP B-PER O\n"
    result = read(path := write("a.conll", content))
    first, second = result.records
    assert (first.text, first.sentence_starts, first.tags) == ("Hi Ana", [0, 3], ["UH", "NNP"])
    assert (second.id, second.text) == ("second", "Bo")
    assert read(path, layer="4").mentions == [("Ana", "X")]


def test_a_column_of_sentence_numbers(write, read):
    rows = [f"{n},{word},O\n" for n in (1, 2) for word in ("a", "b", "c", "d", '","')]
    assert [r.text for r in read(write("a.csv", "".join(rows))).records] == ["a b c d ,"] * 2


@pytest.mark.parametrize("scheme", ["IOB1", "BIIB", "BILU", "BIES", "BMES"])
def test_tag_schemes_round_trip(write, read, scheme):
    rng, lines, expected = random.Random(0), [], []
    for _ in range(30):
        previous = None
        for _ in range(rng.randint(1, 6)):
            label, size = rng.choice(["A", "B-b", None]), rng.randint(1, 3)
            words = [f"w{len(lines) + n}" for n in range(size)]
            letters = ("BIIB" if previous == label else "IIII") if scheme == "IOB1" else scheme
            prefixes = (
                letters[3] if size == 1 else letters[0] + letters[1] * (size - 2) + letters[2]
            )
            tags = [f"{prefix}-{label}" if label else "O" for prefix in prefixes]
            lines += map(" ".join, zip(words, tags, strict=True))
            expected += [(" ".join(words), label)] if label else []
            previous = label
        lines.append("")
    result = read(write("a.txt", "\n".join(lines)))
    assert result.mentions == expected and not result.report.adjusted


def test_three_lines_with_sentences_that_have_no_mentions(write, read):
    content = "Hi\nUH\n\n\n1,458 nt\nCD NN\n\n\nAna ran\nNNP VBD\n0,1 PER\n\nBye\nUH\n\n"
    result = read(write("a.data", content))
    assert [record.text for record in result.records] == ["Hi", "1,458 nt", "Ana ran", "Bye"]
    assert result.mentions == [("Ana", "PER")]


def test_genia_types_coordinations_and_articles(write, read):
    xml = """<set><article><articleinfo><bibliomisc>MEDLINE:1</bibliomisc></articleinfo>
    <title><sentence><cons sem="G#other_name">anti<cons sem="G#protein_molecule">CD4</cons></cons>
    </sentence></title><abstract><sentence><cons sem="(AND G#cell_type G#cell_type)"><cons>T</cons>
    &amp; <cons>B</cons> cells</cons></sentence></abstract></article></set>"""
    result = read(write("a.xml", xml.replace("\n    ", "")))
    [record] = result.records
    assert (record.id, record.text, record.sentence_starts) == ("1", "antiCD4 T& B cells", [0, 8])
    assert result.mentions == [("CD4", "protein"), ("T& B cells", "cell_type")]
    assert (result.report.read, result.report.dropped.total) == (3, 1)


def test_webanno_offsets_escapes_and_sub_tokens(write, read):
    content = HEADER + (
        "#T_SP=x.Entity|identifier|value\n\n\n"
        "#Text=😀 a_b\n"
        "1-1\t0-2\t😀\t_\t_\n"
        "1-2\t3-6\ta\\_b\thttp://example.org[1]\tA\\|B[1]\n\n"
        "#Sentence.id=2\n#Text=c\n#Text=😀de\n"
        "2-1\t9-10\tc\thttp://example.org[1]|*[2]\tA\\|B[1]|*[2]\n"
        "2-2\t11-15\t😀de\t_\t_\n"
        "2-2.1\t13-14\td\t*\tD\n"
    )
    result = read(write("a.tsv", content))
    [record] = result.records
    assert (record.text, record.sentence_starts) == ("😀 a_b   c\n😀de", [0, 8])
    assert result.mentions == [("a_b   c", "A|B"), ("c", "*"), ("d", "D")]


def test_webanno_layers(write, read):
    content = HEADER + (
        "#T_SP=x.POS|PosValue\n#T_SP=x.Entity|kind|role\n#T_SP=x.Flag|\n#T_RL=x.Link|BT_x.Entity\n\n"
        "#Text=Ana ran\n1-1\t0-3\tAna\tNNP\tPER\tagent\t_\t_\n1-2\t4-7\tran\tVBD\t_\t_\t*\t1-1\n"
    )
    path = write("a.tsv", content)
    assert read(path).mentions == [("Ana", "PER")]
    assert read(path, layer="Entity:role").mentions == [("Ana", "agent")]
    assert read(path, layer="Flag").mentions == [("ran", "*")]


def test_an_inception_project(write, read, tmp_path):
    def export(name, label):
        write(name, f"{HEADER}#T_SP=x.Entity|value\n\n#Text=Ana\n1-1\t0-3\tAna\t{label}\n")

    for document in "a.txt", "b.txt":
        write(f"source/{document}", "Ana")
        for user, label in ("INITIAL_CAS", "_"), ("one", "PER"), ("two", "ORG"):
            export(f"annotation/{document}/{user}.tsv", label)
    export("curation/b.txt/CURATION_USER.tsv", "LOC")
    result = read(tmp_path)
    assert [(r.id, r.mentions[0].label) for r in result.records] == [
        ("a.txt", "PER"),
        ("b.txt", "LOC"),
    ]
    assert read(tmp_path, annotator="two").mentions == [("Ana", "ORG")] * 2
