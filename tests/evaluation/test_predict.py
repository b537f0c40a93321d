import pytest
import spacy
from spacy.tokens import Doc, Span

from spacy_nested_ner.data.docs import from_doc
from spacy_nested_ner.data.document import Document, Mention
from spacy_nested_ner.errors import NestedNERError
from spacy_nested_ner.jobs.evaluate import evaluate


def gold_doc(nlp, words, *spans):
    doc = Doc(nlp.vocab, words=words)
    doc.spans["sc"] = [Span(doc, *span) for span in spans]
    return doc


def report_of(nlp, *docs, **settings):
    return evaluate(nlp, map(from_doc, docs), **settings).report


def test_the_pipeline_sees_raw_text_only(ruler):
    # On these tokens the ruler would find nothing, and it would keep no gold if it did not add it.
    doc = gold_doc(ruler, ["Bank of Japan", "staff"], (0, 1, "ORG"), (1, 2, "GROUP"))
    overall = report_of(ruler, doc)["overall"]
    assert (overall["correct"], overall["predicted"], overall["support"]) == (1, 2, 2)


def test_an_unannotated_doc_is_left_out_but_an_empty_group_counts(ruler):
    docs = [gold_doc(ruler, ["Japan"], (0, 1, "LOC")), gold_doc(ruler, ["Japan"])]
    report = report_of(ruler, *docs, ruler.make_doc("Japan"))
    assert report["documents"] == {"scored": 2, "unannotated": 1}
    assert report["overall"]["p"] == 0.5
    assert report["notes"] == ["Left out as not annotated: 1 document."]
    with pytest.raises(NestedNERError, match="nothing to evaluate on in the data"):
        report_of(ruler, ruler.make_doc("Japan"))


def test_spancat_gives_its_key_and_its_scores():
    nlp = spacy.blank("xx")
    config = {"spans_key": "mine", "threshold": 0.0}
    nlp.add_pipe("spancat", name="renamed", config=config).add_label("LOC")
    nlp.initialize()
    report = report_of(nlp, gold_doc(nlp, ["in", "Japan"], (1, 2, "LOC")))
    assert report["spans_key"] == "mine"
    assert report["overall"]["r"] == 1
    assert report["calibration"]["scored"] == report["overall"]["predicted"] == 3


@pytest.mark.parametrize(
    ("factory", "hint"),
    [
        ("span_ruler", "wrote 'ruler': choose one with --spans-key"),
        ("entity_ruler", "wrote 'ents'"),
    ],
)
def test_a_key_that_the_pipeline_never_writes_is_an_error(factory, hint):
    nlp = spacy.blank("xx")
    nlp.add_pipe(factory).add_patterns([{"label": "LOC", "pattern": "Japan"}])
    with pytest.raises(NestedNERError, match=hint):
        report_of(nlp, gold_doc(nlp, ["Japan"], (0, 1, "LOC")))


def test_a_pipeline_that_writes_no_spans_is_an_error():
    nlp = spacy.blank("xx")
    with pytest.raises(NestedNERError, match="needs a component that writes spans"):
        report_of(nlp, gold_doc(nlp, ["Japan"], (0, 1, "LOC")), gold_doc(nlp, []))


def test_ents_can_be_scored():
    nlp = spacy.blank("xx")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "LOC", "pattern": "Japan"}])
    docs = [gold_doc(nlp, [name], (0, 1, "LOC")) for name in ("Japan", "Peru")]
    overall = report_of(nlp, *docs, spans_key="ents")["overall"]
    assert (overall["correct"], overall["predicted"], overall["support"]) == (1, 1, 2)


def test_a_tokenizer_may_change_whitespace_but_not_the_words():
    nlp = spacy.blank("xx")
    ruler = nlp.add_pipe("span_ruler", config={"spans_key": "sc"})
    ruler.add_patterns([{"label": "LOC", "pattern": "Japan"}])
    doc = gold_doc(nlp, ["in", " ", "Japan"], (2, 3, "LOC"))
    nlp.tokenizer = lambda text: Doc(nlp.vocab, words=text.split())
    assert report_of(nlp, doc)["overall"]["f"] == 1
    nlp.tokenizer = lambda text: Doc(nlp.vocab, words=text.replace("in", "to").split())
    with pytest.raises(NestedNERError, match="changed the text 'in   Japan"):
        report_of(nlp, doc)


def test_plain_documents_with_partial_annotation(ruler):
    unannotated = [Mention.continuous(0, 20, "LOC")]
    gold = [Mention.continuous(0, 13, "ORG")]
    report = evaluate(
        ruler, [Document("a", "Bank of Japan, Paris", gold, unannotated=unannotated)]
    )[0]
    assert (report["overall"]["p"], report["unjudged"]) == (0.5, 1)
    assert report["errors"]["spurious"] == 1
    assert report["notes"] == ["Not judged: 1 prediction in text marked as unannotated."]
