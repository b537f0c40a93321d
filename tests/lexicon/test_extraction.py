import math
from collections import Counter
from itertools import cycle, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spacy_nested_ner.errors import NestedNERError
from spacy_nested_ner.lexicon import build_lexicon
from spacy_nested_ner.lexicon.build import (
    DEFAULT_THRESHOLDS,
    build_from_scan,
    check_settings,
    neighbour_pmi,
)
from spacy_nested_ner.lexicon.counting import count_vocabulary, encode_chunks, join_chunks, spooled
from spacy_nested_ner.lexicon.trie import unpack

PUNCTUATION = {",", "--"}
# 12 tokens: new 3, york 2, is 3, big 2, it 2.
HAND_TEXT = ["New York is big", "new york is new", "it is big it"]


@st.composite
def sentence(draw):
    words = draw(st.lists(st.sampled_from(["a", "A", "a", "b", "b", "c", "d", "+", ",", "--"])))
    tags = st.lists(st.sampled_from("NNVJ"), min_size=len(words), max_size=len(words))
    return words, draw(st.none() | tags)


# Repeats make long n-grams frequent.
texts = st.builds(lambda a, b: a + b * 2, st.lists(sentence()), st.lists(sentence(), max_size=2))


def pmi_table(sequences):
    singles = Counter(item for sequence in sequences for item in sequence)
    pairs = Counter(pair for sequence in sequences for pair in pairwise(sequence))
    total = singles.total()
    return {(x, y): math.log(total * n / (singles[x] * singles[y])) for (x, y), n in pairs.items()}


def runs_by_brute_force(text, by_tags, threshold):
    word_pmi = pmi_table([words for words, _ in text])
    tag_pmi = pmi_table([tags for _, tags in text if tags])
    found = Counter()
    for words, tags in text:
        runs = [[]]
        for i, word in enumerate(words):
            if word in PUNCTUATION:
                runs.append([])
                continue
            if i and by_tags and tags:
                cut = tag_pmi[tags[i - 1], tags[i]] < threshold
            else:
                cut = i and word_pmi[words[i - 1], word] < (0 if by_tags else threshold)
            if cut:
                runs.append([])
            runs[-1].append(word)
        found.update(tuple(run) for run in runs if 0 < len(run) < 10)
    return found


def frequent_by_brute_force(text, by_tags, threshold):
    windows = [
        (tuple(words[i:j]), tags and tuple(tags[i:j]))
        for words, tags in text
        for i in range(len(words))
        for j in range(i + 1, min(i + 9, len(words)) + 1)
        if not PUNCTUATION & set(words[i:j])
    ]
    if by_tags:
        patterns = Counter(tags for _, tags in windows)
        return Counter(words for words, tags in windows if not tags or patterns[tags] >= threshold)
    counts = Counter(words for words, _ in windows)
    return {words: count for words, count in counts.items() if count >= threshold}


def test_pmi_equals_a_hand_calculation():
    with spooled(encode_chunks((line.split(), None) for line in HAND_TEXT)) as scan:
        vocabulary = count_vocabulary(scan)
        pairs, pmi = neighbour_pmi(scan, vocabulary.word_ids, vocabulary.words)
    words = list(vocabulary.words.index)
    found = {(words[x], words[y]): v for x, y, v in zip(*unpack(pairs), pmi, strict=True)}
    assert found == pytest.approx(
        {
            ("new", "york"): math.log(12 * 2 / (3 * 2)),
            ("york", "is"): math.log(12 * 2 / (2 * 3)),
            ("is", "big"): math.log(12 * 2 / (3 * 2)),
            ("is", "new"): math.log(12 * 1 / (3 * 3)),
            ("it", "is"): math.log(12 * 1 / (2 * 3)),
            ("big", "it"): math.log(12 * 1 / (2 * 2)),
        }
    )


def test_the_text_is_cut_where_the_hand_calculation_is_under_the_threshold(build, spell):
    assert spell(build(HAND_TEXT, threshold=1.2, min_count=1)) == {
        ("new", "york", "is", "big"): 1,
        ("new", "york", "is"): 1,
        ("new",): 1,
        ("it",): 2,
        ("is", "big"): 1,
    }


@pytest.mark.usefixtures("both_searches")
@pytest.mark.parametrize("kind", DEFAULT_THRESHOLDS)
def test_extraction_equals_brute_force(kind, spell):
    by_pmi = kind.endswith("pmi")

    @settings(max_examples=40, deadline=None, derandomize=True, database=None)
    @given(texts, st.sampled_from([-9, 0, 0.5] if by_pmi else [1, 2, 5]), st.integers(1, 3))
    def check(text, threshold, min_count):
        lexicon = build_lexicon(
            lambda: text, kind=kind, threshold=threshold, min_count=min_count, vector_width=2
        )
        lowered = [([word.lower() for word in words], tags) for words, tags in text]
        brute_force = runs_by_brute_force if by_pmi else frequent_by_brute_force
        expected = brute_force(lowered, kind.startswith("tag"), threshold)
        assert spell(lexicon) == {ngram: n for ngram, n in expected.items() if n >= min_count}
        assert len(lexicon.ngrams) == len(spell(lexicon))

    check()


@pytest.mark.parametrize("kind", DEFAULT_THRESHOLDS)
@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(text=texts, size=st.integers(1, 20))
def test_neither_chunk_size_nor_order_changes_a_byte(kind, text, size):
    with spooled(encode_chunks(reversed(text), size)) as scan:
        in_pieces = build_from_scan(scan, count_vocabulary(scan), check_settings(kind))
    assert in_pieces.to_bytes() == build_lexicon(lambda: text, kind=kind).to_bytes()


def test_ngrams_have_at_most_nine_words(build, spell):
    nine, ten = "a b c d e f g h i", "k l m n o p q r s t"
    assert spell(build([nine, ten] * 2)) == {tuple(nine.split()): 2}
    assert build([ten] * 2, kind="word-frequency").ngrams.shape == (sum(range(2, 11)), 9)


def test_words_are_lower_cased_and_ranked_by_count_then_alphabet(build):
    assert build(["The b a THE", "the a b once"]).words == ["the", "a", "b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "pmi"}, "Choose from: word-pmi"),
        ({"min_count": 0}, "min_count must be at least 1"),
        ({"vector_width": 0}, "vector_width must be at least 1"),
        ({"threshold": math.nan}, "must be a number"),
    ],
)
def test_bad_settings_are_refused(build, options, message):
    with pytest.raises(NestedNERError, match=message):
        build(HAND_TEXT, **options)


def test_tags_must_match_their_words():
    with pytest.raises(NestedNERError, match="2 words and 1 tags"):
        build_lexicon(lambda: [(["a", "b"], ["N"])])


@pytest.mark.parametrize("kind", DEFAULT_THRESHOLDS)
@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(text=texts, documents=st.lists(st.integers(-1, 1), min_size=1), size=st.integers(1, 20))
def test_what_only_one_document_has_is_left_out(kind, text, documents, size):
    numbered = [(*each, number) for each, number in zip(text, cycle(documents))]

    def is_shared(words):
        wanted = f" {' '.join(words)} "
        return len({n for own, _, n in numbered if wanted in f" {' '.join(own).lower()} "}) > 1

    def spell(lexicon):
        rows = [[lexicon.words[i] for i in row if i >= 0] for row in lexicon.ngrams]
        words = [[word] for word in lexicon.words]
        return list(
            zip(words + rows, lexicon.vectors.tolist() + lexicon.counts.tolist(), strict=True)
        )

    with spooled(join_chunks(encode_chunks(numbered, 1), size)) as scan:
        found = build_from_scan(scan, count_vocabulary(scan), check_settings(kind, vector_width=2))
    whole = build_lexicon(lambda: text, kind=kind, vector_width=2)
    assert spell(found) == [each for each in spell(whole) if is_shared(each[0])]
