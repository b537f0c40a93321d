"""The error page in headless Chromium. Each test leaves a screenshot in its tmp_path."""

import shutil
from itertools import combinations, pairwise

import pytest

from spacy_nested_ner.data.document import Document, Mention
from spacy_nested_ner.evaluation.comparison import Comparison
from spacy_nested_ner.evaluation.difference import score_difference
from spacy_nested_ner.evaluation.metrics import build_report
from spacy_nested_ner.evaluation.webpage import (
    render_audit_page,
    render_difference_page,
    render_page,
)
from spacy_nested_ner.jobs.audit import audit, describe_slips
from spacy_nested_ner.training.recipe import Recipe

pytestmark = pytest.mark.slow

MIXED = [
    (
        "[ORG [ORG [ORG Bank of [LOC England]] Museum] Shop] is open.",
        "[ORG:0.55 [ORG:0.9 Bank of [LOC:0.99 England]] Museum] Shop is open.",
    ),
    ("[PER Ada Lovelace] left [LOC Paris].", "[PER:0.6 Ada] Lovelace left [PER:0.7 Paris]."),
    ("It rained on Monday.", "It rained on [LOC:0.95 Monday]."),
    ("Snow in [LOC Oslo].", "Snow in [LOC:0.85 Oslo]."),
    ("Nothing here.", "Nothing here."),
]


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if path is None:
        pytest.skip("needs chromium on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens an evaluation's page, and fails the test on any script error or request."""
    page = browser.new_page(viewport={"width": 1200, "height": 800})
    file = tmp_path / "errors.html"
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))

    def open_page(evaluation):
        html = evaluation if isinstance(evaluation, str) else render_page(*evaluation[:2])
        file.write_text(html, encoding="utf-8")
        page.goto("about:blank")
        page.goto(file.as_uri())
        return page

    yield open_page
    page.screenshot(path=tmp_path / "page.png")
    page.close()
    assert faults == []


def listed(page):
    return page.locator("article li .what").all_text_contents()


def bars(page, side):
    return page.locator(f"[data-side={side}] .bar:visible")


def open_view(page, name):
    page.click(f"nav a[href='#{name}']")
    page.wait_for_selector(f"[data-view={name}]")


def fits_the_window(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_errors_are_sorted_into_kinds_and_filtered(show, evaluate_marked):
    page = show(evaluate_marked(*MIXED))
    missed, boundary, label, spurious = everything = [
        "Missed“Bank of England Museum Shop” ORG",
        "Wrong boundary“Ada Lovelace” PER → “Ada” PER 0.60",
        "Wrong label“Paris” LOC → “Paris” PER 0.70",
        "Spurious“Monday” LOC 0.95",
    ]
    assert listed(page) == everything
    page.select_option("[name=order]", "score")
    assert listed(page) == [spurious, label, boundary, missed]
    page.select_option("[name=label]", label="LOC")
    assert listed(page) == [spurious, label]
    page.uncheck("[name=spurious]")
    assert listed(page) == [label]
    page.click("[type=reset]")
    page.wait_for_selector("text=Showing 3 of 5")
    assert listed(page) == everything
    page.fill("[name=query]", "RAINED")
    assert listed(page) == [spurious]
    page.fill("[name=query]", "")
    page.select_option("[name=nesting]", "inner")
    assert listed(page) == ["Missed“Bank of England Museum” ORG"]  # it was predicted as outer
    page.check("[name=correct]")
    page.select_option("[name=nesting]", "")
    assert page.locator("article").count() == 5


def test_a_prediction_in_unannotated_text_is_no_error(show, evaluate_marked):
    assert show(evaluate_marked(*MIXED)).locator("[name=unjudged]").count() == 0
    page = show(evaluate_marked(("[A a] b [? c d]", "[A a] [A b] [A c] d")))
    assert listed(page) == ["Spurious“b” A"]
    assert bars(page, "predicted").last.get_attribute("title") == "Not judged: A, depth 0"
    page.check("[name=unjudged]")
    assert listed(page) == ["Spurious“b” A", "Not judged“c” A"]
    assert "Not judged: 1 " in page.inner_text("#notes")


def test_four_levels_are_drawn_under_their_own_words(show, evaluate_marked):
    page = show(evaluate_marked(("a [D [C b[B [A c]d]]e] f", "a bcde f")))
    words = page.locator("[data-side=gold] .piece")
    assert words.all_text_contents() == ["b", "c", "d", "e"]
    b, c, d, e = (word.bounding_box() for word in words.all())
    drawn = {bar.inner_text(): bar.bounding_box() for bar in bars(page, "gold").all()}
    bottom = c["y"] + c["height"]
    for name, first, last in [("A", c, c), ("B", c, d), ("C", b, d), ("D", b, e)]:
        box = drawn[name]
        assert box["x"] == pytest.approx(first["x"], abs=1)
        assert box["x"] + box["width"] == pytest.approx(last["x"] + last["width"], abs=1)
        assert box["y"] >= bottom
        bottom = box["y"] + box["height"]
    assert bars(page, "predicted").count() == 0
    bars(page, "gold").get_by_text("B").hover()
    assert page.locator("[data-side=gold] .piece.lit").all_text_contents() == ["c", "d"]


def test_a_bar_stays_in_its_lane_past_the_mentions_inside_it(show, evaluate_marked):
    page = show(evaluate_marked(("[A one [B two] three four]", "one two three four")))
    outer = page.locator("[data-side=gold] .bar[title^='Missed: A']").all()
    assert len(outer) > 1
    assert len({bar.bounding_box()["y"] for bar in outer}) == 1


def test_crossing_mentions_and_second_labels_do_not_hide_each_other(show, evaluate_spans):
    gold = [(0, 7, "A", None), (4, 13, "B", None), (4, 13, "C", None)]
    page = show(evaluate_spans([("one-two-three", gold, [])]))
    boxes = [bar.bounding_box() for bar in bars(page, "gold").all()]
    assert len(boxes) == 3
    assert all(abs(a["y"] - b["y"]) >= a["height"] for a, b in combinations(boxes, 2))


def test_markup_stays_text_and_offsets_count_code_points(show, evaluate_marked):
    text = "<!--<script> 😀𝒳 $data &amp; <b>bold</b> </script><img src=x>"
    gold = text.replace("<b>bold</b>", "[</script><i> <b>bold</b>]")
    evaluation = evaluate_marked((gold, text.replace("&amp;", "[__proto__ &amp;]")))
    evaluation.report["model"] = "<i>model</i>"
    page = show(evaluation)
    assert listed(page) == ["Spurious“&amp;” __proto__", "Missed“<b>bold</b>” </script><i>"]
    page.evaluate("document.querySelectorAll('.bar').forEach(bar => bar.remove())")
    assert page.locator(".text").all_text_contents() == [text, text]
    assert page.locator("img, i, article b").count() == 0
    assert page.inner_text("#subject").startswith("<i>model</i> on the data")


def test_a_long_document_is_paged_and_its_sides_stay_level(show, evaluate_marked):
    mention = "the [ORG committee of the [ORG Bank of [LOC Spain]] that met " + "again and " * 12
    gold = f"She wrote to {mention}again] last year. It was too cold to sit outside. " * 200
    page = show(evaluate_marked((gold, gold.replace("[LOC ", "[PER:0.5 "))))
    assert page.locator("article h2").first.inner_text() == "1, part 1 of 134"
    tops = [
        page.locator(f"[data-side={side}] .piece").evaluate_all("e => e.map(p => p.offsetTop)")
        for side in ("gold", "predicted")
    ]
    assert tops[0] == tops[1] and fits_the_window(page)
    page.click("#next")
    assert page.locator("article h2").first.inner_text() == "1, part 26 of 134"
    page.set_viewport_size({"width": 380, "height": 800})
    assert fits_the_window(page)


def test_5000_documents_draw_one_page_at_a_time(show, evaluate_marked):
    page = show(evaluate_marked(*[(f"Case [A {n}]", f"[A Case] {n}") for n in range(5000)]))
    assert page.locator("article").count() == 25
    page.fill("#page", "999")
    page.press("#page", "Enter")
    assert listed(page)[-1] == "Missed“4999” A"
    assert page.is_disabled("#next")


def test_the_confusion_of_30_labels_leads_to_its_mentions(show, evaluate_marked):
    names = [f"label_number_{n:02}" for n in range(30)]
    pairs = [(f"[{name} x]", f"[{name} x]") for name in names for _ in range(3)]
    pairs += [(f"[{names[n]} w{n}]", f"[{names[n - 7]} w{n}]") for n in range(30)]
    pairs += [(f"[{names[0]} a b] [{names[0]} c] d", f"[{names[0]} a] b c [{names[1]} d]")]
    page = show(evaluate_marked(*pairs))
    open_view(page, "confusion")
    rows = page.locator("#matrix tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    assert rows[0] == ["", *names, "Wrong boundary", "Missed"]
    assert rows[1] == [names[0], "3", *[""] * 22, "1", *[""] * 6, "1", "1"]
    assert rows[31] == ["Spurious", "", "1", *[""] * 28]
    assert fits_the_window(page)
    page.get_by_title(f"Wrong label: {names[9]} → {names[2]}").click()
    page.wait_for_selector("[data-view=errors]")
    assert listed(page) == [f"Wrong label“w9” {names[9]} → “w9” {names[2]}"]
    page.click("#pair")
    assert page.inner_text("#summary") == "Showing 30 of 121 passages"
    open_view(page, "confusion")


def test_the_scores_and_the_reliability_plot(show, evaluate_marked):
    page = show(evaluate_marked(*MIXED))
    open_view(page, "scores")
    overall = page.locator("#tables tr").nth(1).locator("td").all_text_contents()
    assert overall == ["overall", "57.14", "57.14", "57.14", "7", "7"]
    assert page.locator("#reliability title").all_text_contents()[-1] == (
        "3 mentions: mean score 0.947, share right 0.667"
    )
    assert page.locator("#reliability circle").count() == 5


def test_a_model_that_predicts_nothing_gets_a_page_that_says_so(show, evaluate_marked):
    page = show(evaluate_marked(("[A a]", "a")))
    assert "learned nothing" in page.inner_text("#notes")
    open_view(page, "scores")
    assert "No predicted span has a score" in page.inner_text("#reliability")


def counts(page):
    names = page.locator("#kinds input").evaluate_all("boxes => boxes.map(box => box.name)")
    return dict(zip(names, map(int, page.locator("#kinds b").all_text_contents()), strict=True))


@pytest.mark.parametrize("nesting", ["inner", "outer"])
def test_the_nesting_filter_counts_as_the_scores_do(show, evaluate_marked, nesting):
    cases = [*MIXED, ("[A a [B b]] c", "a [B b] c"), ("a [B b] c", "[A a [C b] c]")]
    evaluation = evaluate_marked(*cases)
    page, row = show(evaluation), evaluation.report["by_nesting"][nesting]
    page.select_option("[name=nesting]", nesting)
    found = counts(page)
    paired = found["correct"] + found["wrong_label"] + found["wrong_boundary"]
    shown = found["correct"], paired + found["missed"], paired + found["spurious"]
    assert shown == (row["correct"], row["support"], row["predicted"])


def test_matches_are_marked_and_rows_have_an_order_and_offsets(show, evaluate_marked):
    opening = "It was a long day. " * 20
    page = show(
        evaluate_marked(
            (opening + "İ ant bee cat", opening + "İ [A:0.4 ant] [B:0.9 bee] [A:0.6 cat]")
        )
    )
    page.select_option("[name=order]", "score")
    assert page.locator("li .offsets").all_text_contents() == [
        " at 386-389",
        " at 390-393",
        " at 382-385",
    ]
    page.select_option("[name=label]", label="A")
    assert page.locator("[data-side=predicted] .matched").all_text_contents() == [
        "A 0.40",
        "A 0.60",
    ]
    page.fill("[name=query]", "CA")
    assert page.locator("[data-side=predicted] .matched").all_text_contents() == ["A 0.60"]
    assert page.locator("mark").all_text_contents() == ["ca", "ca"]


def test_a_reload_keeps_the_filters_and_paging_keeps_the_focus(show, evaluate_marked):
    page = show(evaluate_marked(*[(f"Case [A {n}]", f"[B Case] {n}") for n in range(40)]))
    page.uncheck("[name=spurious]")
    page.select_option("[name=label]", label="A")
    page.fill("[name=query]", "case")
    page.press("#next", "Enter")
    assert page.evaluate("document.activeElement.id") == "summary"
    before = listed(page)
    open_view(page, "scores")
    page.reload()
    page.wait_for_selector("[data-view=scores]")
    open_view(page, "errors")
    assert listed(page) == before == [f"Missed“{n}” A" for n in range(25, 40)]
    assert page.input_value("[name=query]") == "case"


def test_a_narrow_window_shows_that_a_table_scrolls_and_keeps_words_together(show, evaluate_marked):
    label = "A_label_that_is_very_much_longer_than_its_word"
    page = show(evaluate_marked((f"one [{label} two] three", "one two three")))
    assert page.locator(".more:visible").count() == 0
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.locator(".run").first.bounding_box()["width"] < 60
    open_view(page, "scores")
    page.wait_for_selector(".more:visible")
    assert fits_the_window(page)


def test_right_to_left_text_runs_from_the_right(show, evaluate_marked):
    page = show(evaluate_marked(("זה [ORG בנק-[LOC ישראל]] היום", "זה בנק-ישראל היום")))
    first, second = (each.bounding_box() for each in page.locator("[data-side=gold] .piece").all())
    outer, inner = (bars(page, "gold").get_by_text(name).bounding_box() for name in ("ORG", "LOC"))
    assert first["x"] > second["x"] == pytest.approx(inner["x"], abs=1)
    assert outer["width"] == pytest.approx(first["width"] + second["width"], abs=1)


def test_a_model_with_no_scores(show, evaluate_marked):
    page = show(evaluate_marked(("[A a] b", "[A a] [A b]")))
    assert listed(page) == ["Spurious“b” A"]
    assert page.locator("[name=order] [value=score]").is_disabled()


def test_with_no_errors_the_right_mentions_are_shown(show, evaluate_marked):
    page = show(evaluate_marked(("[A a] b", "[A:0.9 a] b")))
    assert listed(page) == ["Correct“a” A 0.90"]
    assert "100.00" in page.inner_text("#headline")


def test_fragments_are_drawn_linked(show):
    text = "muscle pain and cramps"
    gold = Document("a", text, [Mention(((0, 6), (16, 22)), "S"), Mention(((0, 11),), "S")])
    comparisons = [Comparison(gold, Document("", text, gold.mentions[1:]))]
    report = build_report(comparisons, model="m", data="d", spans_key="sc", unannotated=0)
    page = show(render_page(report, comparisons))
    assert listed(page) == ["Missed“muscle … cramps” S"]
    assert page.inner_text("li .offsets").strip() == "at 0-6, 16-22"
    boxes = [bar.bounding_box() for bar in page.locator("[data-side=gold] .missed").all()]
    for left, right in pairwise(boxes):
        assert left["x"] + left["width"] == pytest.approx(right["x"], abs=1)
    page.hover("li")
    assert page.locator("[data-side=gold] .link").count() >= 1
    assert page.locator("[data-side=gold] .piece.lit").all_text_contents() == ["muscle", "cramps"]


def test_the_comparison_shows_what_was_fixed_and_what_broke(show, evaluate_marked):
    gold = "[A a] [A b] [A c] d e"
    a, b = (
        evaluate_marked((gold, each)).comparisons
        for each in ("a [A b] c [A d] e", "[A a] b c d [A e]")
    )
    report = {"a": "old", "b": "new", "data": "d", "verdict": "No telling.", "notes": []}
    page = show(render_difference_page(report | score_difference(a, b), a, b))
    assert listed(page) == ["Fixed“a” A", "Broke“b” A", "Fixed“d” A", "Broke“e” A"]
    notes = [" now found", " now missed", " no longer predicted", " now predicted"]
    assert page.locator("li .note").all_text_contents() == notes
    assert page.locator("article h3").all_text_contents() == ["gold", "A", "B"]
    open_view(page, "scores")
    assert "B - A" in page.inner_text("#tables")


def test_the_audit_shows_the_likeliest_slip_first(show):
    cases = [*[("Oslo", "LOC")] * 2, ("Oslo", "PER"), *[("Lyon", "LOC")] * 5, ("Lyon", "ORG")]
    documents = [
        Document(str(k), t, [Mention.continuous(0, 4, label)]) for k, (t, label) in enumerate(cases)
    ]
    slips = audit(documents, Recipe(None, None, None), print, folds=0)
    page = show(
        render_audit_page({"data": "d"} | describe_slips(slips, documents), documents, slips)
    )
    assert listed(page) == [
        "Another label?“Lyon” ORG → “Lyon” LOC",
        "Another label?“Oslo” PER → “Oslo” LOC",
    ]
    assert "LOC 5 times, and ORG once" in page.locator("li .note").first.inner_text()
    assert page.locator("nav a:visible").all_text_contents() == ["Slips"]
