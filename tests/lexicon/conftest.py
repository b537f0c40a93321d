import pytest

from spacy_nested_ner.lexicon import build_lexicon, trie


@pytest.fixture(params=["short", "long"])
def both_searches(request, monkeypatch):
    """Runs a test as it is, then with the searches that only long texts get."""
    if request.param == "long":
        monkeypatch.setattr(trie, "_MANY", 0)


@pytest.fixture
def spell():
    """A lexicon's n-grams as {tuple of words: count}."""

    def spell(lexicon):
        return {
            tuple(lexicon.words[word] for word in row if word >= 0): count
            for row, count in zip(lexicon.ngrams.tolist(), lexicon.counts.tolist(), strict=True)
        }

    return spell


@pytest.fixture
def build():
    """A lexicon from untagged sentences whose words are separated by spaces."""
    return lambda lines, **options: build_lexicon(
        lambda: ((line.split(), None) for line in lines), **options
    )
