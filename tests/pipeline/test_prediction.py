import pytest
import spacy
from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_nested_ner.model import nested

TEXT = "Ana Silva leads the Bank of Ghana board now ."
NESTED = ["Ana Silva", "the Bank of Ghana board", "Bank of Ghana", "Ghana"]


def load(saved, **settings):
    return spacy.load(saved, config={"components": {"nested_ner": settings}})


def scored(doc):
    group = doc.spans["sc"]
    pairs = zip(group, group.attrs["scores"].tolist(), strict=True)
    return {(" ".join(s.text.split()), s.start_char, s.label_): score for s, score in pairs}


def test_spans_are_sorted_outer_first_and_ents_are_untouched(trained):
    doc = trained(TEXT)
    assert [span.text for span in doc.spans["sc"]] == NESTED
    assert all(0.5 < score <= 1 for score in scored(doc).values())
    assert not doc.has_annotation("ENT_IOB")


def test_a_batch_gives_what_single_calls_give(kit, trained):
    texts = ["", "Oslo", " \n", TEXT * 40, *(example.text for example in kit.examples(trained))]
    for doc in trained.pipe(texts):
        assert scored(doc) == pytest.approx(scored(trained(doc.text)), abs=1e-4)


def test_line_breaks_and_doubled_spaces_change_nothing(trained):
    plain, wrapped = trained(TEXT), trained("\n " + TEXT.replace(" ", " \n  ") + "\n")
    assert list(scored(wrapped).values()) == pytest.approx(list(scored(plain).values()))
    assert all(span.text == span.text.strip() for span in wrapped.spans["sc"])


@pytest.mark.parametrize("head", ["FilteredChartHead", "HolisticHead", "HiReHead"])
def test_scoring_in_windows_gives_what_the_whole_text_would(kit, monkeypatch, head):
    nlp = kit.train(kit.pipeline(head=head), steps=60)
    text = " ".join(example.text for example in kit.examples(nlp) * 12)
    whole = scored(nlp(text))
    monkeypatch.setattr(nested, "_WORDS_AT_ONCE", 17)
    assert len(whole) > 50 and scored(nlp(text)) == pytest.approx(whole, abs=1e-4)


def test_every_mention_of_a_long_text_is_found(kit):
    nlp = kit.pipeline()
    unit = "and [ORG the Bank of [GPE Ghana]] said so ,"
    kit.train(nlp, kit.examples(nlp, [" ".join([unit] * n).rsplit(" s", 1)[0] for n in (1, 5)]))
    long = kit.example(nlp, " ".join([unit] * 1300).rsplit(" s", 1)[0])
    assert kit.mentions(nlp(long.text)) == kit.mentions(long.reference)


def test_the_threshold_moves_both_ways_and_leaves_a_tree(kit):
    nlp = kit.train(kit.pipeline(), steps=15)
    counts = []
    for threshold in (0.0, 0.4, 0.95):
        nlp.get_pipe("nested_ner").cfg["threshold"] = threshold
        doc = nlp(" ".join(example.text for example in kit.examples(nlp)))
        spans = list(doc.spans["sc"])
        assert not any(a.start < b.start < a.end < b.end for a in spans for b in spans)
        assert all(score >= threshold for score in scored(doc).values())
        counts.append(len(spans))
    assert counts[0] > counts[1] > counts[2]


@pytest.mark.parametrize(
    ("level", "expected"),
    [("outermost", ["Silva", NESTED[1]]), ("innermost", ["Silva", "Ghana"])],
)
def test_set_ents_fills_in_around_existing_entities(saved, level, expected):
    nlp = load(saved, set_ents=level)
    doc = nlp.make_doc(TEXT)
    doc.ents = [Span(doc, 1, 2, "OLD")]
    assert [ent.text for ent in nlp(doc).ents] == expected


def test_rule_spans_are_kept_and_the_tree_grows_around_them(saved):
    nlp = load(saved, rules_spans_key="ruler")
    patterns = [{"label": "RULE", "pattern": text} for text in ("Ghana board", "Silva")]
    nlp.add_pipe("span_ruler", first=True).add_patterns(patterns)
    doc = nlp(TEXT)
    texts = [span.text for span in doc.spans["sc"]]
    assert texts == ["Ana Silva", "Silva", NESTED[1], "Ghana board", "Ghana"]
    assert doc.spans["sc"][1]._.nested_score == 1


def test_of_crossing_rule_spans_a_largest_tree_is_kept(saved):
    nlp = load(saved, rules_spans_key="ruler")
    doc = nlp.make_doc("a b c d")
    doc.spans["ruler"] = [Span(doc, start, start + 2, "RULE") for start in range(3)]
    assert [s.text for s in nlp(doc).spans["sc"] if s.label_ == "RULE"] == ["a b", "c d"]
    assert len(doc.spans["ruler"]) == 3


def test_the_scorer_counts_a_prediction_that_misses_the_gold_tokens(trained):
    gold = Doc(trained.vocab, words=["Oslo", "anti-Ghana"])
    gold.spans["sc"] = [Span(gold, 0, 1, "GPE")]
    predicted = trained.make_doc(gold.text)
    predicted.spans["sc"] = [Span(predicted, 0, 1, "GPE"), Span(predicted, 3, 4, "GPE")]
    scores = trained.get_pipe("nested_ner").score([Example(predicted, gold)])
    assert (scores["spans_sc_p"], scores["spans_sc_r"]) == (0.5, 1)
    assert scores["spans_sc_per_type"]["GPE"]["p"] == 0.5


def test_with_another_key_the_weighted_score_is_the_real_one(kit):
    nlp = kit.train(kit.pipeline(spans_key="mine"))
    scores = nlp.evaluate(kit.examples(nlp, key="mine"))
    weights = nlp.config["training"]["score_weights"]
    assert scores["spans_mine_f"] == sum(scores[name] * w for name, w in weights.items()) == 1
