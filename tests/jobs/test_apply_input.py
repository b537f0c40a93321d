import sys

import pytest
import spacy
from spacy.language import Language
from spacy.tokens import Doc

from spacy_nested_ner.errors import NestedNERError


def places(rows):
    return [(row["doc_id"], row["start"]) for row in rows if row["label"] == "LOC"]


def test_a_folder_is_read_in_order_with_offsets_into_the_stored_text(apply, tmp_path):
    folder = tmp_path / "texts"
    (folder / "sub").mkdir(parents=True)
    (folder / "b.txt").write_bytes("é😀\r\n\r\nEngland".encode())
    (folder / "a.TXT").write_bytes("\ufeffEngland".encode())
    (folder / "empty.txt").touch()
    (folder / "sub/c.jsonl").write_text('\n{"text": "In England"}\n')
    (folder / "sub/loop").symlink_to(folder)
    (folder / ".hidden.txt").write_text("England")
    (folder / "scan.pdf").write_text("England")
    rows, result = apply(folder)
    assert places(rows) == [("a.TXT", 1), ("b.txt", 6), ("sub/c.jsonl:2", 3)]
    assert result.exit_code == 0
    assert "from 4 documents" in result.stdout
    assert "1 .pdf" in result.stdout


@pytest.mark.parametrize("name", ["in.jsonl", "in.csv", "in.tsv", "in.parquet"])
def test_columns_can_be_named(apply, write_jsonl, tmp_path, name):
    records = [{"key": 7, "body": "To\r\nEngland"}, {"key": 8, "body": "x " * 70_000 + "England"}]
    path = tmp_path / name
    if name == "in.jsonl":
        write_jsonl(records, name)
    elif name == "in.parquet":
        arrow = pytest.importorskip("pyarrow")
        pytest.importorskip("pyarrow.parquet").write_table(arrow.Table.from_pylist(records), path)
    else:
        lines = ["\ufeffkey,body", *(f'{each["key"]},"{each["body"]}"' for each in records), ""]
        path.write_bytes("\r\n".join(lines).replace(",", "\t" if "tsv" in name else ",").encode())
    rows, _ = apply(path, "--text-column", "body", "--id-column", "key")
    assert places(rows) == [("7", 4), ("8", 140_000)]


@pytest.mark.parametrize(
    ("options", "stdin", "expected"),
    [
        ([], b"No\r\nEngland\r\n", ("stdin", 4)),
        (["--input-format", "lines"], b"No\r\nEngland\r\n", ("stdin:2", 0)),
        (["--input-format", "jsonl"], b'{"id": 0, "text": "England"}', ("0", 0)),
        (["--input-format", "csv"], b"text\nEngland\n", ("stdin:2", 0)),
    ],
)
def test_standard_input(apply, options, stdin, expected):
    assert places(apply("-", *options, stdin=stdin)[0]) == [expected]


def test_unreadable_documents_are_named_and_the_rest_written(apply, tmp_path):
    good = b'{"text": "England"}'
    files = {
        "a.txt": "Москва и Англия".encode("cp1251"),
        "b.txt": b"England is here.\0",
        "c.jsonl": b"\n".join(
            [b"{", b"[1]", b"{}", b'{"text": null}', rb'{"text": "\ud800"}', b'"\xff"', good]
        ),
        "d.csv": b'id,text\n0,caf\xc3\xa9\n1,\xff\n2,a,b\n3,England\n4,"open\n5,England\n',
        "e.csv": b"body\nEngland\n",
        "f.spacy": b"England",
        "g.parquet": b"England",
        "h.txt": b"England " * 5,
    }
    (tmp_path / "in").mkdir()
    for name, data in files.items():
        (tmp_path / "in" / name).write_bytes(data)
    (tmp_path / "in/i.txt").symlink_to(tmp_path / "absent")
    rows, result = apply(tmp_path / "in", "--max-length", 30)
    assert places(rows) == [("c.jsonl:7", 0), ("3", 0)]
    assert result.exit_code == 3
    expected = [
        "a.txt, line 1: not valid utf-8 text",
        "b.txt: binary data",
        *(f"c.jsonl, line {number}: " for number in range(1, 7)),
        *("d.csv, line 3: ", "d.csv, line 4: ", "d.csv, lines 6-7: "),
        "e.csv: it has no column 'text', only ['body']. Choose one with --text-column",
        "f.spacy: not a whole .spacy file",
        "g.parquet: ",
        "h.txt: its 40 characters are more than the limit of 30",
        "i.txt: No such file",
        "Left out 16 ",
    ]
    for line, message in zip(result.stderr.splitlines(), expected, strict=True):
        assert message in line


@Language.component("test_apply_input_fussy")
def fussy(doc):
    if "fail" in doc.text:
        raise KeyError("no such word")
    return Doc(doc.vocab, words=["other"]) if "rewrite" in doc.text else doc


def test_a_document_that_the_pipeline_fails_on_costs_only_itself(
    apply, model, write_jsonl, tmp_path
):
    nlp = spacy.load(model)
    nlp.add_pipe("test_apply_input_fussy", first=True)
    nlp.to_disk(tmp_path / "fussy")
    texts = ["England", "fail", "To England", "rewrite"]
    rows, result = apply(write_jsonl([{"text": text} for text in texts]), model=tmp_path / "fussy")
    assert places(rows) == [("input.jsonl:1", 0), ("input.jsonl:3", 3)]
    assert "line 2: the pipeline failed on it (KeyError" in result.stderr
    assert "line 4: the pipeline changed its text" in result.stderr
    assert result.exit_code == 3


def test_an_output_inside_the_input_is_refused(apply, tmp_path):
    (tmp_path / "a.txt").write_text("England")
    with pytest.raises(NestedNERError, match="lies in the input folder"):
        apply(tmp_path)


def test_a_job_that_cannot_work_leaves_nothing(cli, model, news, tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    (tmp_path / "list.json").write_text("[]")
    (tmp_path / "table.csv").write_text("body\nEngland\n")
    spacy.blank("en").to_disk(tmp_path / "blank")
    for module in "ray", "pyarrow.parquet":
        monkeypatch.setitem(sys.modules, module, None)
    before = set(tmp_path.iterdir())
    out = tmp_path / "out.csv"
    for arguments, message in [
        ([model, tmp_path / "absent", out], "no file or folder"),
        ([model, tmp_path / "empty", out], "no documents in"),
        ([model, tmp_path / "list.json", out], "only as JSON Lines"),
        ([model, tmp_path / "table.csv", out], r"table\.csv: it has no column 'text'"),
        ([model, news, out, "--text-column", "body"], "No document could be read"),
        ([model, news, out, "--input-format", "xml"], "no input format 'xml'"),
        ([model, news, out, "--n-process", 0], "at least 1"),
        ([model, news, out, "--gpu-id", 0, "--n-process", 2], "runs in one process"),
        ([model, news, out, "--gpu-id", 0, "--ray"], "runs in one process"),
        ([model, news, out, "--encoding", "nonsense"], "--encoding nonsense"),
        ([model, news, out, "--spans-key", "x"], r"It writes \['sc'\]: choose one"),
        ([model, news, out, "--ray"], r'pip install "\.\[ray\]"'),
        ([model, news, tmp_path / "out.parquet"], r"\.\[parquet\]"),
        ([model, news, tmp_path / "out.xlsx"], "Cannot tell how to write"),
        ([model, news, news / "out.csv"], "Cannot write"),
        ([model, news, news], "is an input"),
        ([tmp_path / "blank", news, out], r"wrote nothing to doc.spans\['sc'\]"),
        ([tmp_path / "empty", news, out], "Cannot load"),
    ]:
        with pytest.raises(NestedNERError, match=message):
            cli("apply", *arguments)
        assert set(tmp_path.iterdir()) == before


def test_the_encoding_can_be_named(apply, write):
    path = write("a.csv", "id;text\nДа;England\n".encode("cp1251"))
    assert places(apply(path, "--encoding", "cp1251")[0]) == [("Да", 0)]


def test_ents_are_a_spans_key_even_if_the_first_batch_has_none(
    apply, write_jsonl, small_batches, tmp_path
):
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "LOC", "pattern": "England"}])
    nlp.to_disk(tmp_path / "ruler")
    source = write_jsonl([{"text": text} for text in ["No", "No", "In England"]])
    rows, _ = apply(source, "--spans-key", "ents", model=tmp_path / "ruler")
    assert places(rows) == [("input.jsonl:3", 3)]


def test_the_gpu_is_chosen_before_the_pipeline_is_loaded(apply, news, monkeypatch):
    calls, load = [], spacy.load
    monkeypatch.setattr(spacy, "require_gpu", calls.append)
    monkeypatch.setattr(spacy, "load", lambda *a, **k: calls.append("load") or load(*a, **k))
    apply(news, "--gpu-id", 1)
    assert calls == [1, "load"]
