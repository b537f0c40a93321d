import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spacy_nested_ner.evaluation.comparison import find_outcomes
from spacy_nested_ner.evaluation.reporting import format_report, format_tables


def counts(scores):
    return scores["correct"], scores["predicted"], scores["support"]


def outcomes_of(evaluation):
    """(kind, gold, predicted), with each mention as (start, end, label)."""
    return [
        (kind, *(mention and (*mention.extent, mention.label) for mention in mentions))
        for kind, *mentions, _ in find_outcomes(evaluation.comparisons[0])
    ]


def test_a_worked_example(evaluate_marked):
    report = evaluate_marked(
        ("[ORG [ORG Bank of [LOC Italy]] Museum]", "[ORG Bank of [LOC Italy] Museum]"),
        ("[PER Ada Lovelace] left [LOC Paris]", "[PER Ada] Lovelace left [PER Paris]"),
    ).report
    figures = {"p": 2 / 4, "r": 2 / 5, "f": 4 / 9, "support": 5, "predicted": 4, "correct": 2}
    assert report["overall"] == figures | {"too_few": "mentions"}
    assert counts(report["unlabelled"]) == (3, 4, 5)
    expected = {
        "by_label": {"LOC": (1, 1, 2), "ORG": (1, 1, 2), "PER": (0, 2, 1)},
        "by_nesting": {"outer": (1, 3, 3), "inner": (1, 1, 2)},
        # Italy is found, but at depth 1 and not 2.
        "by_depth": {"0": (1, 3, 3), "1": (0, 1, 1), "2": (0, 0, 1)},
        "by_length": {"1": (1, 3, 2), "2": (0, 0, 1), "3": (0, 0, 1), "4": (1, 1, 1)},
    }
    for key, groups in expected.items():
        assert {name: counts(scores) for name, scores in report[key].items()} == groups
    assert report["errors"] == {"missed": 1, "spurious": 0, "wrong_label": 1, "wrong_boundary": 1}
    assert report["notes"] == []


def test_a_prediction_off_the_gold_tokens_counts_against_precision(evaluate_marked):
    report = evaluate_marked(("[A one] twothree", "[A one] [A two]three")).report
    assert counts(report["overall"]) == (1, 2, 1)
    assert counts(report["by_length"]["1"]) == (1, 2, 1)


def test_a_repeated_mention_counts_once_and_two_labels_are_siblings(evaluate_marked):
    report = evaluate_marked(("[A [A [B x]]]", "[A:0.2 [A:0.9 [A:0.4 x]]]")).report
    assert counts(report["overall"]) == (1, 1, 2)
    assert counts(report["unlabelled"]) == (1, 1, 1)
    assert counts(report["by_nesting"]["inner"]) == (0, 0, 0)
    assert report["calibration"]["ece"] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("length", "band"), [(4, "4"), (5, "5-8"), (8, "5-8"), (9, "9-16"), (16, "9-16"), (17, "17+")]
)
def test_length_bands(evaluate_marked, length, band):
    marked = f"a [A {'  '.join(['word'] * length)}] b"
    assert list(evaluate_marked((marked, marked)).report["by_length"]) == [band]


MENTIONS = st.sets(
    st.tuples(st.integers(0, 7), st.integers(1, 8), st.sampled_from("AB")).filter(
        lambda mention: mention[0] < mention[1]
    ),
    max_size=7,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(MENTIONS, MENTIONS)
def test_against_set_arithmetic(evaluate_spans, gold, predicted):
    def inner(side):
        return {
            m for m in side if any(o[0] <= m[0] and m[1] <= o[1] for o in side if o[:2] != m[:2])
        }

    def expected(gold, predicted):
        return len(gold & predicted), len(predicted), len(gold)

    sides = ([(*mention, None) for mention in side] for side in (gold, predicted))
    evaluation = evaluate_spans([("abcdefgh", *sides)])
    report = evaluation.report
    assert counts(report["overall"]) == expected(gold, predicted)
    assert counts(report["by_nesting"]["inner"]) == expected(inner(gold), inner(predicted))
    for key in "by_label", "by_depth", "by_nesting", "by_length":
        assert sum(scores["support"] for scores in report[key].values()) == len(gold)
        assert sum(scores["predicted"] for scores in report[key].values()) == len(predicted)

    outcomes = outcomes_of(evaluation)
    assert sorted(target for _, target, _ in outcomes if target) == sorted(gold)
    assert sorted(guess for _, _, guess in outcomes if guess) == sorted(predicted)

    def kind_of_pair(a, b):
        if a[:2] == b[:2]:
            return "correct" if a == b else "wrong_label"
        return "wrong_boundary" if a[2] == b[2] and a[0] < b[1] and b[0] < a[1] else None

    assert all(kind == kind_of_pair(a, b) for kind, a, b in outcomes if a and b)
    missed = [target for kind, target, _ in outcomes if kind == "missed"]
    spurious = [guess for kind, _, guess in outcomes if kind == "spurious"]
    assert not any(kind_of_pair(a, b) for a in missed for b in spurious)


def test_a_wrong_boundary_pairs_with_the_closest_gold(evaluate_marked):
    outcomes = outcomes_of(evaluate_marked(("[A a [A b c d] e f g]", "a b [A c d] e f g")))
    assert [(kind, gold[:2]) for kind, gold, _ in outcomes] == [
        ("missed", (0, 13)),
        ("wrong_boundary", (2, 7)),
    ]


def test_calibration_by_hand(evaluate_marked):
    gold = "[A a] [A b] c [A d] e [A f]"
    guess = "[A:1.0 a] [A:0.9 b] [A:0.95 c] [A:0.5 d] [A:0.0 e] f"
    calibration = evaluate_marked((gold, guess)).report["calibration"]
    assert calibration["ece"] == pytest.approx(3 / 5 * (0.95 - 2 / 3) + 1 / 5 * 0.5)
    assert [entry["count"] for entry in calibration["bins"]] == [1, 0, 0, 0, 0, 1, 0, 0, 0, 3]
    assert calibration["bins"][9] == pytest.approx(
        {"low": 0.9, "high": 1, "count": 3, "mean_score": 0.95, "accuracy": 2 / 3}
    )


def test_calibration_leaves_out_unannotated_text_even_where_it_is_right(evaluate_marked):
    report = evaluate_marked(("[? [A a] b] [A c]", "[A:0.1 a] [A:0.1 b] [A:0.75 c]")).report
    assert counts(report["overall"]) == (2, 2, 2)
    assert (report["calibration"]["ece"], report["calibration"]["scored"]) == (0.25, 1)


@pytest.mark.parametrize("unusable", ["[A:0.5 a] [A b]", "[A:7 a] [A:0.5 b]", "[A a] [A b]"])
def test_unusable_scores_are_left_out_and_reported(evaluate_marked, unusable):
    report = evaluate_marked(("[A a] b", unusable), ("[A c]", "[A:0.75 c]")).report
    assert report["calibration"]["ece"] == 0.25
    assert "only 1 of 3 predicted" in report["notes"][0]


@pytest.mark.parametrize(
    ("guess", "advice"),
    [
        ("a b", "no spans at all"),
        ("[B a] b", "'B', but the data has 'A'"),
        ("a [A b]", "for longer"),
    ],
)
def test_a_model_with_nothing_right_has_learned_nothing(evaluate_marked, guess, advice):
    (note,) = evaluate_marked(("[A a] b", guess)).report["notes"]
    assert "learned nothing" in note and advice in note


def test_data_with_no_mentions_does_not_blame_the_model(evaluate_marked):
    report = evaluate_marked(("a", "[A a]"), ("", ""), (" \n", " \n")).report
    assert report["notes"] == ["The data has no gold mentions, so F1 says nothing about the model."]
    rows = [line.split() for line in format_report(report).splitlines()]
    assert ["overall", "0.00", "-", "0.00", "0", "1", "too", "few", "mentions"] in rows


def test_a_model_whose_predictions_are_not_judged_did_predict_some(evaluate_marked):
    notes = evaluate_marked(("[A a] [? b]", "a [A b]")).report["notes"]
    assert "learned nothing" in notes[1] and "no spans at all" not in notes[1]


def test_a_script_without_spaces_is_measured_in_characters(evaluate_marked):
    marked = "患者有[A 急性心肌梗死]和[A 2型糖尿病]。[B น้ำดี]"
    lengths = evaluate_marked((marked, marked)).report["by_length"]
    assert {band: row["support"] for band, row in lengths.items()} == {"3": 1, "5-8": 2}


def test_figures_that_rest_on_few_mentions_say_so(evaluate_marked):
    pairs = [("[A a] [B b] c", "[A a] b c")] * 29 + [("[A a] [B b] [C c]", "[A a] [B b] c")]
    report = evaluate_marked(*pairs).report
    cautions = {label: row["too_few"] for label, row in report["by_label"].items()}
    assert cautions == {"A": None, "B": "predictions", "C": "mentions"}
    lines = {line.split()[0]: line for line in format_report(report).splitlines() if line}
    assert lines["B"].endswith("too few predictions") and lines["C"].endswith("too few mentions")
    assert "too few" not in lines["A"] + lines["overall"] + lines["F1:"]
    assert "too few mentions to rely on: 10" in format_report(evaluate_marked(*pairs[:5]).report)


def test_columns_line_up_in_any_script_and_labels_stay_text():
    rows = [["Label", "F1"], ["疾病", "1"], ["e\u0301", "2"], ["עיר", "3"], ["\x1b[2J", "4"]]
    assert format_tables([rows]).splitlines()[3:] == [
        "疾病       1",
        "e\u0301          2",
        "\u2066עיר\u2069        3",
        "\\x1b[2J    4",
    ]


def test_a_report_is_a_plain_dict_that_a_notebook_shows_as_tables(evaluate_marked):
    report = evaluate_marked(("[<b> a] b", "a [<i> b]")).report
    assert json.loads(json.dumps(report)) == report
    html = pickle.loads(pickle.dumps(report))._repr_html_()
    assert "<td>&lt;b&gt;</td>" in html and "learned nothing" in html
    assert "<b>" not in html and "<i>" not in html
