import gc
import json
import pickle
import weakref

import pytest
import spacy
from spacy import displacy
from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab

from spacy_nested_ner import Mention, doc_from_json, doc_to_json, set_mentions
from spacy_nested_ner.pipeline import mentions

TEXT = "Ana Silva leads the Bank of Ghana board now ."
TWO_LABELS = "Ghana signed with the University of Lyon ."


def tree(doc):
    return {
        (span.text, span.label_): (
            span._.nested_parent and span._.nested_parent.text,
            [child.text for child in span._.nested_children],
            span._.nested_depth,
            span._.nested_score,
        )
        for span in doc.spans["sc"]
    }


def test_parent_children_depth_and_score(trained):
    doc = trained(TEXT)
    assert [row[:3] for row in tree(doc).values()] == [
        (None, [], 0),
        (None, ["Bank of Ghana"], 0),
        ("the Bank of Ghana board", ["Ghana"], 1),
        ("Bank of Ghana", [], 2),
    ]
    assert [row[3] for row in tree(doc).values()] == doc.spans["sc"].attrs["scores"].tolist()
    assert (doc[2:4]._.nested_score, doc[2:4]._.nested_depth) == (None, None)


def test_two_labels_on_one_span_are_siblings_with_a_score_each(trained):
    doc = trained(TWO_LABELS)
    first, second = tree(doc)["Ghana", "GPE"], tree(doc)["Ghana", "ORG"]
    assert first[:3] == second[:3] == (None, [], 0)
    set_mentions(doc, [Mention(((0, 5),), "GPE", 0.75), Mention(((0, 5),), "ORG", 0.5)])
    assert [span._.nested_score for span in doc.spans["sc"]] == [0.75, 0.5]


@pytest.mark.parametrize("others", [0, 300])
def test_the_tree_follows_sorting_and_filtering(trained, others):
    filler = [trained("He met Ana Silva in Oslo .")] * others
    doc = Doc.from_docs([*filler, trained(TEXT)], exclude=["tensor"])
    before = tree(doc)
    doc.spans["sc"] = sorted(doc.spans["sc"], key=lambda span: span.text)
    assert tree(doc)["Ghana", "GPE"] == before["Ghana", "GPE"]
    doc.spans["sc"] = [span for span in doc.spans["sc"] if span.text != "Bank of Ghana"]
    score = before["Ghana", "GPE"][3]
    assert tree(doc)["Ghana", "GPE"] == ("the Bank of Ghana board", [], 1, score)


def through_docbin(doc):
    data = DocBin(docs=[doc], store_user_data=True).to_bytes()
    return next(DocBin(store_user_data=True).from_bytes(data).get_docs(Vocab()))


def through_json(doc):
    return doc_from_json(Vocab(), json.loads(json.dumps(doc_to_json(doc))))


def after_another_doc(doc):
    first = Doc(doc.vocab, words=["Hello"])
    first.spans["sc"] = []
    return Doc.from_docs([first, doc])


@pytest.mark.parametrize("text", [TEXT, TWO_LABELS, "Nothing happened last year .", ""])
@pytest.mark.parametrize(
    "copy",
    [through_docbin, through_json, after_another_doc, lambda doc: pickle.loads(pickle.dumps(doc))],
)
def test_the_tree_survives(trained, copy, text):
    doc = trained(text)
    assert tree(copy(doc)) == tree(doc)


def test_json_restores_the_scores_attr(trained):
    doc = trained(TWO_LABELS)
    copy = through_json(doc)
    assert copy.spans["sc"].attrs["scores"].tolist() == doc.spans["sc"].attrs["scores"].tolist()


def test_displacy_needs_no_options(trained):
    assert displacy.render(trained(TEXT), style="span", jupyter=False).count("ORG") == 2


def test_alternating_between_long_docs_builds_each_tree_once(monkeypatch):
    built, build = [], mentions.parents
    monkeypatch.setattr(mentions, "parents", lambda spans: built.append(1) or build(spans))
    docs = [spacy.blank("en")("a " * 300) for _ in range(2)]
    for doc in docs:
        doc.spans["sc"] = [doc[k : k + 1] for k in range(300)]
    depths = {
        span._.nested_depth
        for pair in zip(*(d.spans["sc"] for d in docs), strict=True)
        for span in pair
    }
    assert (depths, len(built)) == ({0}, 2)
    gone = weakref.ref(doc)
    del doc, docs
    gc.collect()
    assert gone() is None


def test_two_models_in_one_pipeline_each_have_their_own_scores_and_tree(trained, saved):
    nlp = spacy.load(saved)
    other = spacy.load(saved, config={"components.nested_ner.spans_key": "other"})
    other.get_pipe("nested_ner").cfg.update(calibration=[0.5, 0], rules_spans_key="rules")
    nlp.add_pipe("nested_ner", source=other, name="second")
    doc = nlp.make_doc(TEXT)
    doc.spans["rules"] = [doc.char_span(0, len(TEXT), "ALL")]
    for copy in nlp(doc), through_docbin(doc), through_json(doc):
        assert tree(copy) == tree(trained(TEXT))
        group = copy.spans["other"]
        assert [span._.nested_score for span in group] == group.attrs["scores"].tolist()
        assert [span._.nested_depth for span in group] == [0, 1, 1, 2, 3]
        assert group[1]._.nested_score != copy.spans["sc"][0]._.nested_score
