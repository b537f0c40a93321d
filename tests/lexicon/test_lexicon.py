import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spacy_nested_ner.errors import NestedNERError
from spacy_nested_ner.lexicon import Lexicon, trie
from spacy_nested_ner.lexicon import lexicon as storage
from spacy_nested_ner.lexicon.build import DEFAULT_THRESHOLDS

TEXT = ["Zürich lake , \ud800 東京 tower", "zürich lake , \ud800 東京 tower"]


@pytest.mark.usefixtures("both_searches")
@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=4).map(tuple), unique=True),
    st.lists(st.integers(-1, 3), max_size=40),
)
def test_matching_equals_brute_force(ngrams, ids):
    lexicon = Lexicon(
        kind="word-pmi",
        words="abcd",
        ngrams=np.array([[*row, -1, -1, -1][:4] for row in ngrams]).reshape(-1, 4),
        counts=np.ones(len(ngrams)),
        vectors=np.zeros((4, 1)),
    )
    expected = [
        (start, end - start, ngrams.index(tuple(ids[start:end])))
        for start in range(len(ids))
        for end in range(start + 1, len(ids) + 1)
        if tuple(ids[start:end]) in ngrams
    ]
    for padding in 0, trie._FEW + 1:  # a few words are matched in another way
        found = lexicon.match(np.array(ids + [-1] * padding, dtype=np.int32))
        assert list(zip(*found, strict=True)) == expected
        assert [array.dtype for array in found] == [np.int64] * 3


@pytest.mark.parametrize("kind", DEFAULT_THRESHOLDS)
@pytest.mark.parametrize("lines", [[], [""], ["once"]])
def test_an_empty_lexicon_works(build, kind, lines):
    lexicon = Lexicon.from_bytes(build(lines, kind=kind).to_bytes())
    assert (lexicon.words, len(lexicon.ngrams), lexicon.vectors.shape) == ([], 0, (0, 96))
    assert [len(array) for array in lexicon.match(np.array([-1, -1]))] == [0, 0, 0]


def test_it_survives_disk_and_pickle(build, spell, tmp_path):
    lexicon = build(TEXT, kind="word-frequency")
    ids = np.array([lexicon.words.index("zürich"), lexicon.words.index("lake")])
    matches = np.array(lexicon.match(ids))
    assert matches.shape == (3, 3)
    lexicon.to_disk(tmp_path / "new" / "lexicon")
    for copy in Lexicon.from_disk(tmp_path / "new/lexicon"), pickle.loads(pickle.dumps(lexicon)):
        assert (copy.kind, copy.words, spell(copy)) == (lexicon.kind, lexicon.words, spell(lexicon))
        assert np.array_equal(copy.vectors, lexicon.vectors)
        assert np.array_equal(copy.match(ids), matches)


def test_without_words_it_matches_the_same_and_holds_no_text(build):
    lexicon = build(["marlow took zorvex"] * 2, kind="word-frequency")
    data = lexicon.without_words().to_bytes()
    assert b"zorvex" in lexicon.to_bytes() and b"zorvex" not in data
    copy = Lexicon.from_bytes(data)
    assert (copy.words, copy.keys.tolist()) == ([], lexicon.keys.tolist())
    assert len(copy.keys) == 3 and np.array_equal(copy.match([0, 1, 2]), lexicon.match([0, 1, 2]))


def test_any_flipped_byte_or_cut_is_reported(build):
    data = build(TEXT, vector_width=2).to_bytes()
    for place in range(len(data)):
        for damaged in data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :], data[:place]:
            with pytest.raises(NestedNERError, match=r"my/lexicon .*damaged.*Build it again"):
                Lexicon.from_bytes(damaged, source="my/lexicon")


def test_a_newer_format_asks_for_an_upgrade(build, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", 3)
        data = build(TEXT).to_bytes()
    with pytest.raises(NestedNERError, match=r"format 3, which is newer.*Upgrade"):
        Lexicon.from_bytes(data)


def test_a_missing_file_names_the_cure(tmp_path):
    with pytest.raises(NestedNERError, match=r"no lexicon file at .*nested-ner lexicon"):
        Lexicon.from_disk(tmp_path / "absent")
