import json
from itertools import combinations
from pathlib import Path

import pytest
import spacy

SAMPLE = Path(__file__).parents[1] / "assets" / "sample"
PARTS = ("train", "dev", "test")


def read(part):
    lines = (SAMPLE / f"{part}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def text_of(row):
    return "".join(w + " " * space for w, space in zip(row["tokens"], row["spaces"], strict=True))


def inner_mentions(row):
    entities = row["entities"]
    return [
        (start, end, label)
        for start, end, label in entities
        if any(a <= start and end <= b and b - a > end - start for a, b, _ in entities)
    ]


@pytest.fixture(scope="module")
def rows():
    return [row for part in PARTS for row in read(part)]


def test_no_id_or_text_occurs_twice(rows):
    assert len({row["doc_id"] for row in rows}) == len(rows)
    assert len({text_of(row) for row in rows}) == len(rows)


def test_the_tokens_are_those_of_blank_english_and_each_has_a_tag(rows):
    nlp = spacy.blank("en")
    for row in rows:
        assert [token.text for token in nlp(text_of(row))] == row["tokens"]
        assert len(row["pos"]) == len(row["tokens"]) and all(row["pos"])


def test_mentions_follow_the_labelling_rules(rows):
    label_of = {}
    for row in rows:
        for start, end, label in row["entities"]:
            assert 0 <= start < end <= len(row["tokens"])
            words = tuple(row["tokens"][start:end])
            assert words[0].lower() != "the" and words[-1] != "'s"
            assert label_of.setdefault(words, label) == label
        for (a, b, _), (c, d, _) in combinations(sorted(row["entities"]), 2):
            assert (a, b) != (c, d) and not a < c < b < d


@pytest.mark.parametrize("part", PARTS)
def test_every_label_occurs_inside_another_mention(part):
    labels = {label for row in read(part) for _, _, label in inner_mentions(row)}
    assert labels == {"PERSON", "ORG", "LOC"}


@pytest.mark.parametrize("part", PARTS)
def test_the_readme_gives_the_true_counts(part):
    rows = read(part)
    mentions = sum(len(row["entities"]) for row in rows)
    inner = sum(len(inner_mentions(row)) for row in rows)
    empty = sum(not row["entities"] for row in rows)
    line = f"| `{part}.jsonl` | {len(rows)} | {mentions} | {inner} | {empty} |"
    assert line in (SAMPLE / "README.md").read_text(encoding="utf-8")
