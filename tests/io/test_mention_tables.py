"""What `apply` writes, corrected in a spreadsheet, is gold again."""

import csv
import io
import random
import zipfile

import openpyxl
import pytest

from spacy_nested_ner.data.document import Document, Mention
from spacy_nested_ner.errors import NestedNERError
from spacy_nested_ner.io.format import Setup
from spacy_nested_ner.io.formats import WRITERS
from spacy_nested_ner.io.texts import read_texts

TEXTS = {"a": "@Ana left the Bank of Ghana.", "b": "It rained.", "c": "Bo met Bo in Oslo."}
SPANS = {"a": [(0, 4, "PER"), (14, 27, "ORG"), (22, 27, "GPE")], "b": [], "c": [(0, 2, "PER")]}
GOLD = [(TEXTS[id][s:e], label) for id in TEXTS for s, e, label in SPANS[id]]
TABLE = "id,text\n" + "".join(f"{id},{text}\n" for id, text in TEXTS.items())


def write_mentions(texts, target):
    documents = [
        Document(each.id, each.text, [Mention.continuous(*span) for span in SPANS[key]])
        for key, each in zip(TEXTS, read_texts(texts), strict=True)
    ]
    writer = WRITERS[target.suffix[1:]]
    writer.join([writer.encode(documents)], target, Setup())
    return target


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("texts", ["table", "lines", "folder"])
def test_the_output_of_apply_reads_back(write, read, tmp_path, suffix, texts):
    if suffix == "parquet":
        pytest.importorskip("pyarrow")
    if texts == "folder":
        *_, source = (write(f"texts/{id}.txt", text).parent for id, text in TEXTS.items())
    elif texts == "lines":
        source = write("texts.lines", "\n".join(TEXTS.values()))
    else:
        source = write("texts.csv", TABLE)
    path = write_mentions(source, tmp_path / f"mentions.{suffix}")
    write("notes.md", "Not one of the texts")
    for result in read(path), read(tmp_path), read(path, texts=str(source)):
        assert [record.text for record in result.records] == list(TEXTS.values())
        assert result.mentions == GOLD
    assert read(tmp_path).report.skipped_files.total == 1


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_scripts_without_spaces_read_back(write, read, tmp_path, suffix):
    if suffix == "parquet":
        pytest.importorskip("pyarrow")
    gold = {"𠮷田さんは東京大学へ": [(0, 2), (5, 9), (5, 7)], "ที่นี่มีภูเก็ตสวย": [(8, 14)]}
    documents = [
        Document(each.id, each.text, [Mention.continuous(*ends, "名") for ends in gold[each.text]])
        for each in read_texts(write("texts.lines", "\n".join(gold)))
    ]
    WRITERS[suffix].join([WRITERS[suffix].encode(documents)], tmp_path / f"a.{suffix}", Setup())
    assert [text for text, _ in read(tmp_path).mentions] == ["𠮷田", "東京大学", "東京", "ภูเก็ต"]


def test_corrections_in_a_workbook(write, read, tmp_path):
    path = write_mentions(write("texts.csv", TABLE), tmp_path / "mentions.csv")
    header, *rows = csv.reader(io.StringIO(path.read_text()))
    path.unlink()
    rows[1][3] = "BANK"
    rows += [[], ["c", None, None, "gpe", "Oslo"], ["c", None, None, "X", "Bo"], ["c", 3.0, 6, "V"]]
    book = openpyxl.Workbook()
    for row in [["Checked in May"], [name.upper() for name in header], *rows]:
        book.active.append(row)
    book.save(tmp_path / "corrected.xlsx")
    result = read(tmp_path)
    added = [("met", "V"), ("Oslo", "GPE")]
    assert result.mentions == [GOLD[0], ("Bank of Ghana", "BANK"), *GOLD[2:], *added]
    [[place]] = result.report.dropped.values()
    assert place.detail.endswith("row 9")


def test_a_damaged_workbook_gives_a_result_or_a_clear_error(write, read):
    write("texts.csv", TABLE)
    book, rng, outcomes = openpyxl.Workbook(), random.Random(0), set()
    for row in ["doc_id", "start", "end", "label"], ["c", 0, 2, "PER"]:
        book.active.append(row)
    book.save(saved := io.BytesIO())
    whole = zipfile.ZipFile(saved)
    for _ in range(60):
        hit = rng.choice([*whole.namelist(), *["xl/worksheets/sheet1.xml"] * 8])
        with zipfile.ZipFile(damaged := io.BytesIO(), "w") as archive:
            for name in whole.namelist():
                data = whole.read(name)
                at = rng.randrange(len(data))
                archive.writestr(name, data[:at] + b"9" + data[at + 1 :] if name == hit else data)
        try:
            outcomes.add(bool(read(write("a.xlsx", damaged.getvalue())).records))
        except NestedNERError as error:
            assert "a.xlsx" in str(error)
            outcomes.add(False)
    assert outcomes == {True, False}


def test_texts_that_are_missing_or_ambiguous(write, read):
    path = write("mentions.csv", "doc_id;start;end;label\nc;0;2;PER\n")
    with pytest.raises(NestedNERError, match=r"line 2: no text has the id 'c'.*--texts"):
        read(path)
    good = write("one.csv", TABLE)
    write("two.csv", "id,text\nc,Another\n")
    with pytest.raises(NestedNERError, match="two texts have the id 'c'"):
        read(path)
    assert read(path, texts=str(good), empty="drop").mentions == [("Bo", "PER")]


def test_other_headings(write, read):
    write("texts.csv", TABLE.replace("id,text", "nr,body"))
    path = write("a.csv", "nr,from,to,kind\nc,0,2,PER\n")
    with pytest.raises(NestedNERError, match=r"'nr', 'from', 'to', 'kind'.*--start-field"):
        read(path)
    names = {"id": "nr", "text": "body", "start": "from", "end": "to", "label": "kind"}
    flags = {f"{role}_field": name for role, name in names.items()}
    assert read(path, **flags).mentions == [("Bo", "PER")]


def test_parts_share_their_texts_and_predictions_are_not_gold(write, read, tmp_path):
    write("texts.csv", TABLE)
    write("train.csv", "doc_id,start,end,label\na,0,4,PER\n")
    write("dev.csv", "doc_id,start,end,label\nc,0,2,PER\n")
    records = read(tmp_path).records
    assert sorted((r.id, r.part) for r in records) == [("a", "train"), ("b", "train"), ("c", "dev")]
    write("gold.jsonl", [{"text": "Oslo", "label": [[0, 4, "GPE"]]}])
    assert read(tmp_path).mentions == [("Oslo", "GPE")]
