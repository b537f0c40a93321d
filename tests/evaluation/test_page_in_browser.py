"""The error page in headless Chromium. Each test leaves a screenshot in its tmp_path."""

import shutil
from itertools import combinations

import pytest

from spacy_nested_ner.evaluation.webpage import render_page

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
        file.write_text(render_page(evaluation.report, evaluation.comparisons), encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield open_page
    page.screenshot(path=tmp_path / "page.png")
    page.close()
    assert faults == []


def listed(page):
    return page.locator("article li").all_text_contents()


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
    assert listed(page) == [spurious, boundary, label, missed]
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
    assert page.inner_text("#summary") == "Nothing matches these filters."
    page.check("[name=correct]")
    assert listed(page) == ["Correct“Bank of England Museum” ORG 0.55", *listed(page)[1:3]]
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
