"""Training, calibration and `evaluate` judge partly annotated text alike."""

import random

import pytest
import spacy
from spacy.language import Language
from spacy.tokens import Doc, DocBin, Span
from spacy.training import Example

from spacy_nested_ner.data.docs import from_doc
from spacy_nested_ner.data.document import Document, Mention
from spacy_nested_ner.evaluation.comparison import Comparison, find_outcomes
from spacy_nested_ner.jobs.evaluate import evaluate, read_gold
from spacy_nested_ner.pipeline.scorer import compare_docs, make_scorer_v1

WORDS = ["a", "bb", "c", "dd", "e", "ff"]
SPANS = [(start, end) for end in range(len(WORDS) + 1) for start in range(end)]


def draw(rng, count, labels="AB"):
    return {(*rng.choice(SPANS), rng.choice(labels)) for _ in range(rng.randint(0, count))}


def make_doc(rng, vocab, **groups):
    """WORDS with whitespace of its own. Spans are given as (first word, end word, label)."""
    tokens, places = [], []
    for word in WORDS:
        tokens += rng.choice([[], [], ["\n"], ["  "]])
        places.append(len(tokens))
        tokens.append(word)
    doc = Doc(vocab, words=tokens, spaces=[rng.random() < 0.7 for _ in tokens])
    for key, spans in groups.items():
        doc.spans[key] = [
            Span(doc, places[start], places[end - 1] + 1, label) for start, end, label in spans
        ]
    return doc


@pytest.mark.parametrize("seed", range(4))
def test_against_brute_force(seed):
    rng, nlp, unjudged_total = random.Random(seed), Language(), 0
    for _ in range(50):
        gold, unannotated = draw(rng, 6), draw(rng, 3, ["A", "B", ""])
        incorrect = draw(rng, 6) - gold
        guesses = draw(rng, 6) | {m for m in sorted(gold | incorrect) if rng.random() < 0.5}
        unknown = {
            (word, label)
            for start, end, given in unannotated
            for word in range(start, end)
            for label in given or "AB"
        }
        touching = {m for m in guesses if any((word, m[2]) in unknown for word in range(*m[:2]))}
        unjudged = touching - gold - incorrect
        f1 = 2 * len(gold & guesses) / max(1, len(gold) + len(guesses - unjudged))
        unjudged_total += len(unjudged)

        reference = make_doc(rng, nlp.vocab, sc=gold, unannotated=unannotated, incorrect=incorrect)
        predicted = make_doc(rng, nlp.vocab, sc=guesses)
        predicted.spans["sc"].attrs["scores"] = [0.5] * len(guesses)
        assert make_scorer_v1()([Example(predicted, reference)])["spans_sc_f"] == f1
        nlp.tokenizer = lambda text, predicted=predicted: predicted
        report = evaluate(nlp, [from_doc(reference)]).report
        assert (report["overall"]["f"], report["unjudged"]) == (f1, len(unjudged))
        pairs = compare_docs(reference, predicted, {}).calibration_pairs()
        assert sorted(right for _, right in pairs) == sorted(m in gold for m in guesses - touching)
    assert unjudged_total > 10


def test_a_components_own_keys_are_read_from_a_file(tmp_path):
    nlp = spacy.blank("en")
    ruler = nlp.add_pipe("span_ruler")
    ruler.add_patterns([{"label": "LOC", "pattern": name} for name in ("Oslo", "Rome", "Bath")])
    keys = {"unannotated_spans_key": "open", "incorrect_spans_key": "wrong"}
    # It can find nothing but what the rules give it.
    nlp.add_pipe("nested_ner", config={**keys, "rules_spans_key": "ruler", "threshold": 0.999})
    doc = nlp.make_doc("Oslo Rome Bath")
    doc.spans["sc"] = [Span(doc, 0, 1, "LOC")]
    doc.spans["open"], doc.spans["wrong"] = [doc[:]], [Span(doc, 2, 3, "LOC")]
    examples = [Example(nlp.make_doc(doc.text), doc)]
    nlp.get_pipe("nested_ner").initialize(lambda: examples, nlp=nlp)
    DocBin(docs=[doc]).to_disk(tmp_path / "gold.spacy")
    report = evaluate(nlp, read_gold(tmp_path / "gold.spacy")).report
    assert report["overall"]["f"] == nlp.evaluate(examples)["spans_sc_f"] == pytest.approx(2 / 3)
    assert report["unjudged"] == 1


def test_whitespace_at_the_edges_of_the_gold_does_not_count():
    text = "in \nNew York \n"
    gold = Document("", text, [Mention.continuous(2, len(text), "LOC")])
    comparison = Comparison(gold, Document("", text, [Mention.continuous(4, 12, "LOC")]))
    assert comparison.gold == comparison.predicted


def test_a_gap_between_fragments_touches_no_stretch():
    gold = Document("", "a b c", unannotated=[Mention.continuous(2, 3, "")])
    around, over = Mention(((0, 1), (4, 5)), "A"), Mention.continuous(0, 5, "A")
    comparison = Comparison(gold, Document("", "a b c", [around, over]))
    assert (comparison.predicted, comparison.unjudged) == ({around}, {over})


def test_a_wrong_boundary_shares_a_character_with_its_gold():
    def kinds(gold, guesses):
        sides = (Document("", "a b c d", side) for side in (gold, guesses))
        return {(each.kind, each.predicted) for each in find_outcomes(Comparison(*sides))}

    around, woven = Mention(((0, 1), (4, 5)), "A"), Mention(((2, 3), (6, 7)), "A")
    in_gap, end = Mention.continuous(2, 3, "A"), Mention.continuous(4, 5, "A")
    for one, other in (around, in_gap), (in_gap, around), (around, woven):
        assert kinds([one], [other]) == {("missed", None), ("spurious", other)}
    assert kinds([around], [in_gap, end]) == {("wrong_boundary", end), ("spurious", in_gap)}
