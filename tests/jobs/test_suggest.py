"""Picking the texts to annotate."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spacy_nested_ner as nested
from spacy_nested_ner.data.document import Document
from spacy_nested_ner.io.formats import TOOLS
from spacy_nested_ner.jobs.suggest import Candidate, rank

from .toy import rows


def test_suggest_prefers_the_unknown_and_skips_what_is_done(nlp, folder):
    strange = "Zyx met the Union of Qwer Port near Lima Kim"
    pool = [row["text"] for row in rows(range(40, 70))] + [strange, strange + "\n", " "]
    docs = nested.suggest(nlp, pool, 100, exclude=folder / "first.jsonl")
    assert docs[0].text == strange and docs[0].user_data["id"] == "31"
    assert sorted(doc.text for doc in docs[1:]) == sorted(pool[20:30])
    assert all(doc.spans["sc"] for doc in docs[1:])
    with pytest.raises(nested.NestedNERError, match="10 of its 10 are annotated already"):
        nested.suggest(nlp, pool[:10])


@given(
    st.lists(
        st.dictionaries(st.integers(0, 5), st.floats(0.01, 1), min_size=1), min_size=1, max_size=7
    )
)
def test_each_pick_is_the_best_that_is_left(texts):
    candidates = [
        Candidate(
            Document(str(k), ""),
            len(own),
            *map(np.array, ([*own], [1] * len(own), [*own.values()])),
        )
        for k, own in enumerate(texts)
    ]
    weights = {word: sum(word in own for own in texts) ** 0.5 for word in range(6)}
    left = dict(enumerate(texts))
    for pick in rank(candidates):
        worth = {
            k: sum(weights[w] * d for w, d in own.items()) / (len(own) + 5)
            for k, own in left.items()
        }
        assert worth[int(pick.document.id)] == pytest.approx(max(worth.values()))
        for word in left.pop(int(pick.document.id)):
            weights[word] *= 0.8
    assert not left


@pytest.mark.parametrize("tool", TOOLS)
def test_suggestions_go_to_each_tool_and_come_back(nlp, folder, run, read, tmp_path, tool):
    output = tmp_path / ("next" if tool in ("brat", "webanno") else "next.json")
    printed = run(
        "suggest", folder / "model-best", folder / "mixed.jsonl", output, "-n", 4, "--to", tool
    )
    assert "10 are annotated already" in printed and "Wrote 4 texts" in printed
    flags = {}
    if tool == "labelstudio":
        assert {key for task in json.loads(output.read_text()) for key in task} == {
            "data",
            "predictions",
        }
        with pytest.raises(nested.NestedNERError, match="--annotator predictions"):
            read(output)
        flags = {"annotator": "predictions"}
    records = read(output, **flags).records
    assert len(records) == 4
    for record in records:
        assert record.text.endswith(record.id[1:])
        assert set(record.mentions) == set(nested.get_mentions(nlp(record.text)))
