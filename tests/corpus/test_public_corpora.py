"""Real exports and corpora, where they are at hand."""

import json
from collections import Counter

import pytest


def test_exports(shared, read):
    for name, expected in json.loads((shared / "exports/expected.json").read_text("utf-8")).items():
        # The expected mentions leave out all that are in fragments, even over a line end.
        records = read(shared / "exports" / name, discontinuous="drop").records
        found = [
            (number, mention.start, mention.label, record.text[mention.start : mention.end])
            for number, record in enumerate(records)
            for mention in record.mentions
        ]
        trimmed = [
            (number, end - len(text.lstrip()), label, text.strip())
            for number, _, end, label, text in expected["spans"]
        ]
        assert (len(records), sorted(found)) == (expected["documents"], sorted(trimmed)), name


@pytest.mark.parametrize(
    ("path", "mentions"),
    [
        ("litbank", {"train": 11_164, "dev": 1_422, "test": 1_326}),
        ("litbank/tsv", {None: 1_326}),
        ("germeval2014/official", {None: 2_886}),
        ("germeval2014/iob2/dev.iob2", {None: 2_886}),
        ("jnlpba/brat.tar.gz", {"train": 51_301, "test": 8_662}),
        ("genia/other-formats/genia.test.iob2", {None: 5_474}),
        ("genia/other-formats/statnlp.test.data", {None: 5_596}),
        ("genia/other-formats/genia_test_context.json", {None: 5_506}),
    ],
)
def test_counts(shared, read, path, mentions):
    records = read(shared / "data" / path).records
    assert Counter(record.part for record in records for _ in record.mentions) == mentions


def test_genia_gives_the_reference_mentions(shared, read):
    ours = read(shared / "data/genia/GENIAcorpus3.02.tgz").records
    reference = read(shared / "data/genia/reference").records
    reference.sort(key=lambda record: ["train", "dev", "test"].index(record.part))

    def mentions(record):
        # Without whitespace, of which the reference has only single spaces.
        before = [len("".join(record.text[: m.start].split())) for m in record.mentions]
        texts = ["".join(record.text[m.start : m.end].split()) for m in record.mentions]
        return set(zip(before, texts, (m.label for m in record.mentions), strict=True))

    snapped = 0
    for record, other in zip(ours, reference, strict=True):
        assert (record.part, record.id) == (other.part, other.id.partition("-")[0])
        snapped += len(mentions(record) - mentions(other))
        assert len(record.mentions) >= len(other.mentions)
    assert snapped <= 18


def test_files_that_were_once_misread(shared, read):
    folder = shared / "awkward/annotations"
    (listing,) = (shared / "awkward").rglob("expected.json")
    for name, expected in json.loads(listing.read_text("utf-8")).items():
        records = read(folder / name).records
        found = [
            [mention.label, *(record.text[start:end] for start, end in mention.fragments)]
            for record in records
            for mention in record.mentions
        ]
        assert (len(records), sorted(found)) == (
            expected["documents"],
            sorted(expected["mentions"]),
        ), name
