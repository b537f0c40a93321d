"""A term list's first line is a header only if it can be nothing else."""

import openpyxl
import pytest

from spacy_nested_ner.errors import NestedNERError
from spacy_nested_ner.io.terms import read_terms


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("t.txt", [("Bo Quill", "NAME"), ("zinc", "DRUG")]),
        ("t.txt", [("text", ""), ("plain text", "")]),
        ("t.csv", [("zinc", "DRUG"), ("zinc", "METAL"), ("zinc", "FOOD")]),
        ("t.csv", [("word", "NOUN"), ("run", "VERB")]),
        ("t.tsv", [("name", "tag"), ("title", "tag")]),
        ("t.csv", [("zinc", "DRUG"), ("entity", "CLASS")]),
        ("t.xlsx", [("zinc", "DRUG"), ("Oslo", "NAME")]),
    ],
)
def test_a_list_with_no_header(write, name, rows):
    path = write(name, "".join(("," if name == "t.csv" else "\t").join(row) + "\n" for row in rows))
    if name == "t.xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    assert [row[1:] for row in read_terms(path)] == rows


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "Name,Sort\nzinc,DRUG\n", "line 1.*a term or a header"),
        ("t.csv", "zinc,drug\nzinc,metal\nzinc,food\n", "either column"),
        ("t.csv", "zinc\n1,2-diol\niron\n", "line 2.*part of this term"),
        ("t.csv", "term,label\n1,2-diol,DRUG\n", "line 2.*more cells than the header"),
        ("t.txt", "zinc,DRUG\niron,DRUG\n", "end in a label"),
        ("t.jsonl", '{"label": "DRUG", "pattern": "zinc"}\n', "Save it as CSV"),
        ("t.txt", "a" * 3000, "line 1.*limit of 2,000"),
    ],
    ids=range(7),
)
def test_an_ambiguous_list_is_refused(write, name, content, message):
    with pytest.raises(NestedNERError, match=message):
        read_terms(write(name, content))


@pytest.mark.parametrize(
    "content", ['# From May\n"1,2-diol"\tDRUG\n', 'term,label\n"1,2-diol",DRUG\n'], ids=range(2)
)
def test_a_table_that_a_spreadsheet_saved_as_text(write, content):
    assert [row[1:] for row in read_terms(write("t.txt", content))] == [("1,2-diol", "DRUG")]
