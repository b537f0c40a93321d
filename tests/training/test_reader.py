import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, DocBin, Span
from spacy.vocab import Vocab

from spacy_nested_ner.training.reader import create_corpus_v1, cut_doc


def mentions(doc, shift=0):
    return [(s.start_char + shift, s.end_char + shift, s.label_) for s in doc.spans["sc"]]


@given(
    st.lists(st.sampled_from(["word", ".", "\n"]), min_size=1, max_size=60),
    st.lists(st.tuples(st.integers(0, 59), st.integers(1, 14)), max_size=8),
    st.integers(1, 20),
)
def test_pieces_hold_all_the_text_and_gold(words, extents, max_length):
    doc = Doc(Vocab(), words=words)
    doc.spans["sc"] = [Span(doc, i, i + n, "X") for i, n in extents if i + n <= len(doc)]
    text, found = "", []
    for piece in cut_doc(doc, max_length):
        assert piece.spans["sc"] or len(piece) <= max_length
        found += mentions(piece, len(text))
        text += piece.text
    assert text == doc.text and sorted(found) == sorted(mentions(doc))


def test_pieces_of_an_unannotated_doc_stay_unannotated():
    pieces = list(cut_doc(Doc(Vocab(), words=["word"] * 25), 10))
    assert [(len(piece), "sc" in piece.spans) for piece in pieces] == [
        (10, False),
        (10, False),
        (5, False),
    ]


def test_a_stretch_under_the_components_own_unannotated_key_may_be_cut(tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("nested_ner", config={"unannotated_spans_key": "unseen"})
    doc = nlp.make_doc("word " * 25)
    doc.spans["unseen"] = [doc[:]]
    DocBin(docs=[doc]).to_disk(tmp_path / "a.spacy")
    examples = list(create_corpus_v1(tmp_path / "a.spacy", max_length=10)(nlp))
    assert [len(example) for example in examples] == [10, 10, 5]
    assert [len(example.reference.spans["unseen"][0]) for example in examples] == [10, 10, 5]


def test_a_piece_is_never_just_one_long_mention():
    doc = Doc(Vocab(), words=["word"] * 300)
    doc.spans["sc"] = [Span(doc, 40, 100, "X"), Span(doc, 130, 190, "X")]
    spans = [(span, len(piece)) for piece in list(cut_doc(doc, 45)) for span in piece.spans["sc"]]
    assert [span.start >= 10 and span.end <= size - 10 for span, size in spans] == [True, True]


def test_text_without_spaces_is_cut_at_the_ends_of_sentences():
    for end in "。", "។":
        doc = Doc(Vocab(), words=[*"甲乙丙丁", end] * 4, spaces=[False] * 20)
        assert [len(piece) for piece in cut_doc(doc, 13)] == [10, 10]
