import os
import re
import subprocess
import sys

import pytest
import spacy
from spacy.util import load_config_from_str

from spacy_nested_ner.corpus.checks.alignment import measure
from spacy_nested_ner.corpus.checks.tokenizer import advise
from spacy_nested_ner.data.document import Document, Mention


def line(text, *mentions):
    spans = [[text.index(part), text.index(part) + len(part), label] for part, label in mentions]
    return {"text": text, "label": spans}


def test_a_clean_corpus(write, run):
    mentions = [("the Bank of Ghana board", "ORG"), ("Bank of Ghana", "ORG"), ("Ghana", "GPE")]
    printed = run("check", write("a.jsonl", [line("I met the Bank of Ghana board", *mentions)]))
    rows = {tuple(re.split(r"\s{2,}", row.strip())) for row in printed.splitlines()}
    assert {("ORG", "2"), ("GPE", "1"), ("0", "1"), ("3-4", "1"), ("5-8", "1")} <= rows
    assert {("Tokens", "7"), ("Longest mention", "5"), ("No findings.",)} <= rows
    assert printed.endswith("Best recall on train: 100.00% (3 of 3)\n")


def test_each_finding_names_its_place(write, run):
    shared = line("In Oslo", ("Oslo", "GPE"), ("Oslo", "ORG"))
    crossing = line("a b c d", ("a b", "GPE"), ("b c", "GPE"), ("c d", "GPE"))
    train = write("a.jsonl", [shared, crossing, line("antibody", ("body", "gpe"))])
    long = " ".join("w" * 65)
    dev = write("b.jsonl", [line("Ana", ("Ana", "PER")), shared, line(long, (long, "ORG"))])
    printed = run("check", train, dev, "--lang", "en")
    findings = {
        "Crossing pairs of mentions in train: 2": f"{train}, line 2: 'a b' (GPE, 0-3) and 'b c'",
        "Spans with several labels in train: 1": f"{train}, line 1: 'Oslo' (GPE, 3-7) is also ORG",
        "Mentions off token edges in train: 1": f"{train}, line 3: 'body' (gpe, 4-8) in 'antibody'",
        "Labels that differ only in letter case: 2": f"{train}, line 3",
        "Texts in dev that are also in train: 1": f"{dev}, line 2 and {train}, line 1",
        "Mentions with a label only in dev (PER): 1": f"{dev}, line 1",
        "Mentions in dev that are longer than the model's reach of 64 tokens: 1": f"{dev}, line 3",
    }
    paragraphs = {paragraph.split("\n")[0]: paragraph for paragraph in printed.split("\n\n")}
    for title, place in findings.items():
        assert place in paragraphs[title]
    assert "No infix rule" in printed
    assert "train: 66.66% (4 of 6; lost: 1 crossing, 1 off token edges)" in printed
    assert "dev: 50.00% (2 of 4; lost: 1 with a label only in dev, 1 too long)" in printed


def test_the_suggested_tokenizer_saves_the_mentions(write, run, tmp_path):
    lines = [line("It binds NF-kappa B.", ("NF-kappa B", "P")), line("antiCD4+x", ("CD4", "P"))]
    path = write("a.jsonl", lines)
    printed = run("check", path, "--lang", "en")
    assert "would save 2 of the 2 mentions" in printed and "train: 0.00%" in printed
    setting = printed[printed.index("[initialize.before_init]") :].split("\n\n")[0]
    nlp = spacy.blank("en", config=load_config_from_str(f"[initialize]\n{setting}"))
    nlp.initialize()
    nlp.to_disk(tmp_path / "model")
    nlp = spacy.load(tmp_path / "model")
    for example in lines:
        assert nlp(example["text"]).char_span(*example["label"][0]) is not None


def test_a_folder_is_checked_by_its_parts(write, run, tmp_path):
    for part in "train", "dev", "test":
        write(f"{part}.jsonl", [line(f"Oslo {part}", ("Oslo", part.upper()))])
    printed = run("check", tmp_path)
    assert "only in dev (DEV)" in printed and "only in test (TEST)" in printed


def test_a_console_without_accents_still_gets_the_report(write):
    path = write("a.jsonl", '{"text": "Tromsø", "spans": [{"start": 0, "end": 6, "label": "Ø"}]}')
    command = [sys.executable, "-m", "spacy_nested_ner", "check", path]
    printed = subprocess.check_output(command, env={**os.environ, "PYTHONIOENCODING": "cp1251"})
    assert rb"\xd8" in printed


@pytest.mark.parametrize(
    ("text", "cut"),
    [
        ("ไม่ใช่", 2),  # before a Thai tone mark
        ("ไม่ใช่", 3),  # after it, inside the word
        ("किताब", 1),
        ("cafe\u0301s", 5),
        ("か\u3099き", 1),
        ("क्\u200dष", 3),
        ("葛\U000e0100城", 1),
        ("می\u200cخواهم", 3),
    ],
)
def test_no_rule_parts_a_letter_from_its_marks(text, cut):
    documents = [Document("a", text, [Mention.continuous(0, cut, "A")])]
    gold = measure("train", documents, spacy.blank("xx"))
    assert gold.off_edges == 1
    assert advise([gold], "xx") is None


def test_a_rule_for_other_cuts_leaves_marks_alone():
    marked = {"東京": 1, "ไม่+x": 3}
    documents = [Document("", t, [Mention.continuous(0, end, "A")]) for t, end in marked.items()]
    advice = advise([measure("train", documents, spacy.blank("xx"))], "xx")
    assert advice.lost_after == 0
    rules = re.compile("|".join(advice.rules))
    assert [match.start() for match in rules.finditer("かか\u3099 葛\U000e0100 ไม่ใช่")] == [1]
