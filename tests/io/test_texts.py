"""Plain texts give the same documents however they were saved or packed, and are streamed."""

import bz2
import csv
import gzip
import io
import json
import random
import tarfile
import tracemalloc
import zipfile

import openpyxl
import pytest

from spacy_nested_ner.data.document import InputError
from spacy_nested_ner.errors import NestedNERError
from spacy_nested_ner.io import limits
from spacy_nested_ner.io.options import TextOptions
from spacy_nested_ner.io.texts import Texts, read_texts

ROWS = [("1", "The café in Lyon, by the river; shut."), ("2", '"No," said Ana.'), ("3", "A\r\nB")]


def table(rows=ROWS, header=("id", "text"), **dialect):
    lines = io.StringIO()
    csv.writer(lines, **dialect).writerows([header, *rows])
    return lines.getvalue()


def workbook(*sheets):
    book = openpyxl.Workbook(write_only=True)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def packed(kind, files):
    data = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(data, "w") as zipped:
            for name, content in files.items():
                zipped.writestr(name, content)
    else:
        with tarfile.open(fileobj=data, mode="w:gz", compresslevel=1) as tar:
            for name, content in files.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(content)
                tar.addfile(entry, io.BytesIO(content))
    return data.getvalue()


def found(path, **options):
    return [(document.id, document.text) for document in read_texts(path, **options)]


CELLS = [[float(id), text.replace("\r", "_x000D_")] for id, text in ROWS]
JSON_LINES = "".join(json.dumps({"ID": i, "Text": t}, ensure_ascii=False) + "\n" for i, t in ROWS)
SAVED = {
    "semicolons.csv": table(delimiter=";"),
    "tabs.csv": table(delimiter="\t"),
    "commas.tsv": table(),
    "declared.csv": "sep=:\r\n" + table(delimiter=":"),
    "capitals.csv": table(header=["ID", "Text "]),
    "spaced.csv": f'id, text\n1, "{ROWS[0][1]}"\n2, """No,"" said Ana."\n3, "A\r\nB"',
    "title.csv": "Notes, spring\r\n\r\n" + table(delimiter=";"),
    "blank rows.csv": ",\n\n" + table([ROWS[0], ("", ""), (), *ROWS[1:], ("", "", "")]),
    "joined.csv": table(ROWS[:1]) + table(ROWS[1:]),
    "last commas.csv": table([(*row, "") for row in ROWS]),
    "mark.csv": table().encode("utf-8-sig"),
    "little.tsv": table(delimiter="\t").encode("utf-16"),
    "big.csv": ("\ufeff" + table()).encode("utf-16-be"),
    "windows.csv": table().encode("cp1252"),
    "a.csv.gz": gzip.compress(table().encode()),
    "a.csv.bz2": bz2.compress(table().encode()),
    "a.zip": packed("zip", {"a.csv": table(), "__MACOSX/._a.csv": b"\0"}),
    "no extension": packed("zip", {"a.csv": table()}),
    "a.tgz": packed("tar", {"a.csv.gz": gzip.compress(table().encode())}),
    "a.xlsx": workbook([["Notes"], [], ["ID", "Text"], CELLS[0], [], *CELLS[1:]], []),
    "sheets.xlsx": workbook(
        [["Read me"]], [["id", "text"], CELLS[0]], [["id", "text"], *CELLS[1:]]
    ),
    "book.zip": packed("zip", {"a.xlsx": workbook([["id", "text"], *CELLS])}),
    "a.jsonl": JSON_LINES.replace("\n", "\r").encode("cp1252"),
    "a.jsonl.gz": gzip.compress(JSON_LINES.encode("utf-16")),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_however_it_was_saved(write, name):
    assert found(write(name, SAVED[name])) == ROWS


def test_what_was_guessed_or_left_out_is_noted(write, tmp_path):
    for name in "windows.csv", "title.csv", "sheets.xlsx", "a.zip":
        write(name, SAVED[name])
    texts = Texts(tmp_path)
    assert len(list(texts)) == 9
    sheets, title, encoding, archive = texts.notes()
    assert "sheets without" in sheets and "above the header" in title and "1 .zip" in archive
    assert "Windows-1252" in encoding and "windows.csv" in encoding


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,text,text\n1,a,b\n", "several columns named 'text'"),
        ("a.csv", "ID,Id,text\n1,2,b\n", "several columns named 'ID'"),
        ("a.xlsx", workbook([["text", "x", "x"]]), "several columns named 'x'"),
        ("a.xlsx", workbook([["id", "body"]]), r"only \['id', 'body'\]"),
        ("a.xlsx", b"id,text", "cannot be read as an Excel workbook"),
        ("a.csv", "kind;body\ntext;Hello\nimage;Bye\n", r"only \['kind', 'body'\]"),
        ("a.csv", "", "it is empty"),
        ("a.tsv", 'id\ttext\n1\t"One\n2\tTwo"\n', "lines 2-3: quotation marks join"),
        ("a.csv", "id,text\n1,Москва и Англия\n".encode("cp1251"), "line 2: .*--encoding"),
        ("a.lines.gz", gzip.compress(b"a\n" * 99)[:-9], "cannot be unpacked"),
        ("a.tgz", packed("tar", {"a.txt": b"a"})[:-20], "cannot be unpacked"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("a.") else "",
)
def test_refusals_name_the_cause(write, name, content, message):
    with pytest.raises(NestedNERError, match=f"{name}.*{message}"):
        found(write(name, content))


def test_quotes_in_a_tsv_that_quotes_nothing(write):
    rows = [("1", '"No," she said.'), ("2", '"Open'), ("3", "Plain"), ("4", 'A "b" c')]
    assert found(write("a.tsv", "\n".join(map("\t".join, [("id", "text"), *rows])))) == rows
    path = write("b.tsv", 'id\ttext\n1\t"One\n2\tTwo"\n')
    assert found(path, format="unquoted-tsv") == [("1", '"One'), ("2", 'Two"')]


def test_any_csv_that_a_program_writes_is_read_back(write):
    rng = random.Random(0)
    for _ in range(200):
        cells = ["a" + "".join(rng.choices('a ,;\t"\r\n|', k=rng.randrange(8))) for _ in range(6)]
        rows = list(zip(cells[:3], cells[3:], strict=True))
        assert found(write("a.csv", table(rows, delimiter=rng.choice(",;")))) == rows


def test_encodings(write):
    text = "Москва и Англия"
    assert found(write("a.txt", text.encode("cp1251")), encoding="cp1251") == [("a.txt", text)]
    for encoding in "utf-8-sig", "utf-16":
        assert found(write("a.txt", text.encode(encoding))) == [("a.txt", "\ufeff" + text)]
    greek = "The kinase IKKβ binds TNFα, and so the signal of NF-κB in these cells is lost."
    assert found(write("a.txt", greek)) == [("a.txt", greek)]
    late = write("a.lines", ("a" * 999 + "\n") * 1100 + text)
    assert found(late)[-1] == ("a.lines:1101", text)


def test_valid_utf8_is_utf8_and_damaged_utf8_is_refused(write):
    rng = random.Random(0)
    for _ in range(300):
        text = "".join(rng.choices("ab °±µβκ×é–½", k=rng.randint(1, 8))) + "é"
        assert found(write("a.txt", text)) == [("a.txt", text)]
    whole = "The café is shut.\nAsk for Zoë".encode()
    for damaged in whole[:-1], whole.replace(b"Ask", b"\xc4sk"):
        with pytest.raises(NestedNERError, match="line 2: not valid utf-8"):
            found(write("a.txt", damaged))


def test_a_bad_byte_costs_one_line_and_changes_no_other(write):
    path = write("a.lines", "The café is shut.\n".encode() + b"Cut \xc3\n" + "Zoë\n".encode())
    first, bad, last = Texts(path, TextOptions())
    assert (first.text, last.text) == ("The café is shut.", "Zoë")
    assert isinstance(bad, InputError) and bad.place.line == 2


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
def test_an_archive_stands_for_a_folder(write, kind):
    files = {"a.txt": b"One", "b/c.lines": b"Two\n\nThree\n", "d.pdf": b"%PDF"}
    path = write(f"in/x.{kind}", packed(kind, files))
    expected = [("a.txt", "One"), ("b/c.lines:1", "Two"), ("b/c.lines:3", "Three")]
    assert found(path) == expected
    assert found(path.parent) == [(f"x.{kind}/{id}", text) for id, text in expected]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl.gz", "a.tar.gz"])
def test_large_input_is_streamed_past_the_limits_for_annotations(write, monkeypatch, name):
    for limit in "FILE_BYTES", "ARCHIVE_BYTES":
        monkeypatch.setattr(limits, limit, 1000)
    text = "word " * 2000
    lines = (json.dumps({"text": text}) + "\n").encode() * 3000
    make = {
        "a.csv": lambda: "text\n" + f"{text}\n" * 3000,
        "a.jsonl.gz": lambda: gzip.compress(lines, 1),
        "a.tar.gz": lambda: packed("tar", {"a.jsonl": lines}),
    }
    path = write(name, make[name]())
    tracemalloc.start()
    try:
        assert sum(document.text == text for document in read_texts(path)) == 3000
        assert tracemalloc.get_traced_memory()[1] < len(lines) / 3
    finally:
        tracemalloc.stop()


def test_a_text_line_row_or_cell_past_the_limit_is_refused_unread(write, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_CHARACTERS", 5000)
    monkeypatch.setattr(limits, "TEXT_BYTES", 20_000)
    long = b"a" * 20_000_000
    sheet = zipfile.ZipFile(io.BytesIO(workbook([["text"], ["marker"]])))
    parts = {name: sheet.read(name).replace(b"marker", long) for name in sheet.namelist()}
    files = {
        "a.txt": long,
        "b.txt": long[:6000],
        "a.lines.gz": gzip.compress(long, 1),
        "a.zip": packed("zip", {"a.jsonl": b'{"text": "' + long}),
        "a.csv": b"text\n" + long,
        "b.csv": b'text\n"' + b"An open quote\n" * 1_000_000,
        "a.xlsx": packed("zip", parts),
    }
    paths = [write(name, content) for name, content in files.items()]
    tracemalloc.start()
    try:
        for path, size in [*((path, None) for path in paths), (paths[0], 1000)]:
            with pytest.raises(NestedNERError, match=rf"{path.name}.* limit of 5,000 characters"):
                found(path, passage_size=size)
        assert tracemalloc.get_traced_memory()[1] < len(long) / 2
    finally:
        tracemalloc.stop()


def test_a_parquet_row_group_past_the_limit(tmp_path, monkeypatch):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    monkeypatch.setattr(limits, "ROW_GROUP_BYTES", 1000)
    table = arrow.table({"text": ["a" * 200_000]})
    parquet.write_table(table, path := tmp_path / "a.parquet")
    with pytest.raises(NestedNERError, match=r"row group .* larger than the limit"):
        found(path)
