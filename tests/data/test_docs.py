import pickle

import pytest
import spacy
from spacy.tokens import Span

from spacy_nested_ner.data.docs import from_doc, to_doc
from spacy_nested_ner.data.document import Document, Mention, Place


@pytest.fixture(scope="module")
def nlp():
    return spacy.blank("en")


def test_a_mention_is_its_fragments_and_label():
    plain = Mention.continuous(0, 4, "A")
    scored = Mention(((0, 4),), "A", 0.5, "Sony", Place("a.ann", 3))
    gapped = Mention(((0, 4), (9, 12)), "A")
    assert {plain, scored, gapped} == {plain, gapped}
    later, other = Mention.continuous(1, 2, "A"), Mention.continuous(0, 4, "B")
    assert sorted([later, gapped, other, scored]) == [plain, other, gapped, later]
    assert (gapped.start, gapped.end, gapped.is_continuous) == (0, 12, False)


def test_an_error_keeps_its_place_between_processes():
    error = pickle.loads(pickle.dumps(Place("a.csv", 3).error("bad.")))
    assert (str(error), error.place.line) == ("a.csv, line 3: bad.", 3)


def test_a_document_comes_back_from_its_doc(nlp):
    document = Document(
        "a",
        " antiCD4  cells\n",
        [Mention.continuous(1, 15, "A", score=0.5), Mention.continuous(5, 8, "B", score=0.25)],
        unannotated=[Mention.continuous(10, 15, "")],
        incorrect=[Mention.continuous(1, 5, "B")],
    )
    split = []
    back = from_doc(to_doc(document, nlp, split.append))
    document.tokens = [(1, 5), (5, 8), (10, 15)]
    assert back == document
    assert [(m.text, m.score) for m in back.mentions] == [("antiCD4  cells", 0.5), ("CD4", 0.25)]
    assert split == [document.mentions[1], document.incorrect[0]]


def test_a_missing_group_is_not_an_empty_one(nlp):
    for annotated in True, False:
        assert from_doc(to_doc(Document("a", "", annotated=annotated), nlp)).annotated == annotated


def test_a_span_that_is_added_later_takes_no_score(nlp):
    doc = to_doc(Document("a", "a b", [Mention.continuous(0, 1, "A", score=0.5)]), nlp)
    doc.spans["sc"].append(Span(doc, 1, 2, "B"))
    assert [mention.score for mention in from_doc(doc).mentions] == [0.5, None]
    doc.user_data.clear()
    assert [mention.score for mention in from_doc(doc).mentions] == [None, None]


def test_ents_are_a_spans_key(nlp):
    doc = nlp("In Oslo")
    assert not from_doc(doc, "ents").annotated
    doc.ents = [Span(doc, 1, 2, "GPE")]
    assert from_doc(doc, "ents").mentions == [Mention.continuous(3, 7, "GPE")]


def test_fragments_never_pose_as_one_span(nlp):
    mentions = [Mention(((0, 1), (4, 5)), "A")]
    doc = to_doc(Document("a", "a b c", mentions), nlp)
    assert not doc.spans["sc"] and from_doc(doc, "sc").mentions == mentions
