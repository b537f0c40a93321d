"""Every format gives the same result however its file was saved, packed or filed."""

import gzip
import io
import tarfile
import zipfile

import pytest

from spacy_nested_ner.errors import NestedNERError
from spacy_nested_ner.io.formats import ANNOTATION_FORMATS
from spacy_nested_ner.io.terms import read_terms
from spacy_nested_ner.io.texts import read_texts
from spacy_nested_ner.io.walk import single_file

SAVINGS = {
    "clean": str.encode,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "blank lines": lambda text: f"\n\n{text}\n \n\n".encode(),
    "no last line end": lambda text: text.rstrip("\n").encode(),
    "spaces for tabs": lambda text: text.replace("\t", " ").encode(),
}


def test_savings(sample, read):
    for name, save in SAVINGS.items():
        result = read(sample.save(save(sample.content)))
        assert [record.text for record in result.records] == [sample.text], name
        assert result.mentions == sample.mentions, name
        assert result.report.kept == 3, name


def test_one_detector_alone_takes_each_sample(sample):
    source = single_file(sample.save())
    claims = [
        name
        for name, each in ANNOTATION_FORMATS.items()
        if (each.matches(source) if each.matches else source.suffix in each.suffixes)
    ]
    assert claims == [sample.format]


def test_names_and_strays(sample, write, read):
    path = sample.save(name=f"MES DONNÉES/{sample.name.upper()}")
    strays = {
        "README.md": "# Notes\n",
        "notes.txt": "Send e-mail about the B-cell paper\n",
        "annotation.conf": "[entities]\nORG\n",
        "settings.json": '{"version": 2}',
        f"{path.stem}.yaml": "a: 1\n",
        "logo.png": b"\x89PNG\r\n\x1a\n\x00\x00",
        "empty.txt": "",
        "backup.zip": b"PK\x03\x04",
    }
    for name, content in {**strays, ".DS_Store": b"\x00", "._x.ann": b"\x00"}.items():
        write(f"MES DONNÉES/{name}", content)
    result = read(path.parent)
    assert result.mentions == sample.mentions
    assert result.report.skipped_files.total == len(strays) - (path.suffix == ".ANN")  # its config


@pytest.mark.parametrize("kind", ["zip", "tar.gz", "tar"])
def test_archives(sample, read, tmp_path, kind):
    folder = sample.save(name=f"in/{sample.name}").parent
    archive = tmp_path / f"data.{kind}"
    if kind == "zip":
        with zipfile.ZipFile(archive, "w") as zipped:
            for file in folder.iterdir():
                zipped.write(file, f"export/{file.name}")
                zipped.writestr(f"__MACOSX/export/._{file.name}", b"\x00\x05")
    else:
        with tarfile.open(archive, "w:gz" if kind == "tar.gz" else "w") as tar:
            tar.add(folder, ".")
    assert read(archive).mentions == sample.mentions


def test_compressed_file_and_archive_in_a_folder(write, read):
    line = b'{"text": "Oslo", "label": [[0, 4, "GPE"]]}'
    assert read(write("a.jsonl.gz", gzip.compress(line))).mentions == [("Oslo", "GPE")]
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as zipped:
        zipped.writestr("all.jsonl", line)
    write("downloads/project.json", '{"name": "x"}')
    assert read(write("downloads/x.zip", packed.getvalue()).parent).mentions == [("Oslo", "GPE")]


def test_an_archive_writes_nothing_and_follows_no_link(tmp_path, write, read):
    outside = write("outside.jsonl", [{"text": "Rome", "label": [[0, 4, "GPE"]]}])
    archive = write("deep/data.tar", b"")
    with tarfile.open(archive, "w") as tar:
        data = b'{"text": "Oslo", "label": [[0, 4, "GPE"]]}'
        entry = tarfile.TarInfo("../escaped.jsonl")
        entry.size = len(data)
        tar.addfile(entry, io.BytesIO(data))
        link = tarfile.TarInfo("link.jsonl")
        link.type, link.linkname = tarfile.SYMTYPE, str(outside)
        tar.addfile(link)
    before = set(tmp_path.rglob("*"))
    assert read(archive).mentions == [("Oslo", "GPE")]
    assert set(tmp_path.rglob("*")) == before


def test_other_encodings_are_not_guessed(write, read):
    path = write("ru.iob", "в O\nМоскве B-LOC\n".encode("cp1251"))
    with pytest.raises(NestedNERError, match=r"ru\.iob, line 1: .*--encoding"):
        read(path)
    assert read(path, encoding="cp1251").mentions == [("Москве", "LOC")]


@pytest.mark.parametrize(
    ("lang", "encoding", "words"),
    [
        ("pl", "cp1250", "Paweł mieszka w Łodzi od września"),
        ("ru", "cp1251", "Анна живёт в Москве"),
        ("el", "cp1253", "Ελένη μένει στην Αθήνα"),
        ("tr", "cp1254", "Ayşe şimdi Iğdır yolunda"),
        ("he", "cp1255", "דנה גרה בעיר חיפה"),
        ("ja", "cp932", "田中さんは 東京に 住んでいます"),
        ("zh", "gbk", "王小明 住在 上海的一个小区"),
        ("ko", "cp949", "민수는 서울에 산다"),
        ("th", "cp874", "สมชาย อยู่ที่ เชียงใหม่"),
    ],
)
def test_the_code_pages_of_the_users_language(write, read, lang, encoding, words):
    name, *others = words.split()
    columns = f"{name}\tB-PER\n" + "".join(f"{word}\tO\n" for word in others)
    for saved in encoding, "utf-8":
        assert read(write("a.iob", columns.encode(saved)), lang=lang).mentions == [(name, "PER")]
        table = write("a.csv", f"id;text\n1;{words}\n".encode(saved))
        for path in table, write("a.txt", words.encode(saved)):
            assert [each.text for each in read_texts(path, lang=lang)] == [words]
        assert read_terms(write("t.txt", words.encode(saved)), lang)[0][1] == words


def test_the_same_documents_in_two_formats_are_read_once(write, read, tmp_path):
    write("brat/book.txt", "In Oslo\n")
    write("brat/book.ann", "T1\tGPE 3 7\tOslo\n")
    write("tsv/book.tsv", "In\tO\nOslo\tB-LOC\n")
    write("tsv/other.tsv", "In\tO\nRome\tB-LOC\n")
    write("meta/other.json", '{"pages": 3}')
    assert read(tmp_path).mentions == [("Oslo", "GPE"), ("Rome", "LOC")]
    assert read(tmp_path, format="columns").mentions == [("Oslo", "LOC"), ("Rome", "LOC")]
