import re
from itertools import pairwise

import pytest
import spacy
from spacy.language import Language
from spacy.tokens import Doc, SpanGroup

from spacy_nested_ner.data.docs import from_doc
from spacy_nested_ner.jobs.evaluate import evaluate

MARK = re.compile(r"\[([^\s:]+)(?::([\d.]+))? |\]")


def parse(marked):
    """ "[ORG:0.9 Bank of [LOC Japan]]" gives the text and (start, end, label, score) for each."""
    text, position, unclosed, spans = "", 0, [], []
    for mark in MARK.finditer(marked):
        text += marked[position : mark.start()]
        position = mark.end()
        if mark[0] == "]":
            start, label, score = unclosed.pop()
            spans.append((start, len(text), label, score))
        else:
            unclosed.append((len(text), mark[1], mark[2] and float(mark[2])))
    return text + marked[position:], spans


def doc_with_spans(vocab, text, spans):
    """Tokens end at spaces and at the edges of the spans, so each side has tokens of its own."""
    edges = {offset for match in re.finditer(r"\S+", text) for offset in match.span()}
    edges = sorted(edges | {0, len(text)} | {offset for span in spans for offset in span[:2]})
    words = [text[start:end] for start, end in pairwise(edges)]
    doc = Doc(vocab, words=words, spaces=[False] * len(words))
    scores = [score for *_, score in spans if score is not None]
    doc.spans["sc"] = SpanGroup(
        doc,
        spans=[doc.char_span(start, end, label) for start, end, label, _ in spans],
        attrs={"scores": scores} if scores else {},
    )
    return doc


def gold_document(vocab, text, spans):
    """The label "?" marks an unannotated stretch."""
    doc = doc_with_spans(vocab, text, spans)
    marked = list(doc.spans["sc"])
    doc.spans["sc"] = [span for span in marked if span.label_ != "?"]
    doc.spans["unannotated"] = [doc[span.start : span.end] for span in marked if span.label_ == "?"]
    return from_doc(doc)


@pytest.fixture(scope="session")
def evaluate_spans():
    """Evaluates a pipeline that gives set answers, on (text, gold spans, predicted spans)."""
    nlp = Language()

    def run(cases):
        answers = (doc_with_spans(nlp.vocab, text, predicted) for text, _, predicted in cases)
        nlp.tokenizer = lambda text: next(answers)
        return evaluate(nlp, [gold_document(nlp.vocab, text, gold) for text, gold, _ in cases])

    return run


@pytest.fixture(scope="session")
def evaluate_marked(evaluate_spans):
    """The same, on (gold, prediction) pairs in the bracket notation of `parse`."""
    return lambda *pairs: evaluate_spans([(*parse(gold), parse(guess)[1]) for gold, guess in pairs])


@pytest.fixture(scope="session")
def ruler():
    nlp = spacy.blank("en")
    names = {"Bank of Japan": "ORG", "Japan": "LOC", "Paris": "PERSON"}
    patterns = [{"label": label, "pattern": name} for name, label in names.items()]
    nlp.add_pipe("span_ruler", config={"spans_key": "sc"}).add_patterns(patterns)
    return nlp
