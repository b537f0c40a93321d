from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, Span
from spacy.vocab import Vocab

from spacy_nested_ner.training.reader import cut_doc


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
