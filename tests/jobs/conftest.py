import json

import pytest
import spacy
from spacy.tokens import Doc, DocBin
from spacy.training import Example
from spacy.vocab import Vocab
from typer.testing import CliRunner

import spacy_nested_ner as nested
from spacy_nested_ner.cli import build_app
from spacy_nested_ner.data import document

from .toy import QUICK, rows

TAGGED = "The/DT Bank/NNP of/IN England/NNP cut/VBD interest/NN rates/NNS ./."


@pytest.fixture
def cli():
    """Runs a command in this process. Errors are raised, not printed."""

    def run(*arguments, stdin=None):
        arguments = list(map(str, arguments))
        app = build_app(arguments[0])
        return CliRunner().invoke(app, arguments, input=stdin, catch_exceptions=False)

    return run


@pytest.fixture
def write_jsonl(tmp_path):
    def write(records, name="input.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(record) + "\n" for record in records))
        return tmp_path / name

    return write


@pytest.fixture
def write_corpus(tmp_path):
    """Writes three copies of one annotated sentence, with or without its tags."""

    def write(name="corpus.spacy", tagged=False):
        words, tags = zip(*(pair.split("/") for pair in TAGGED.split()), strict=True)
        doc = Doc(Vocab(), words=list(words), tags=list(tags) if tagged else None)
        doc.spans["sc"] = [doc.char_span(4, 19, "ORG"), doc.char_span(12, 19, "LOC")]
        doc.user_data["origin"] = "news"
        DocBin(docs=[doc] * 3, store_user_data=True).to_disk(tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def tagger(tmp_path_factory):
    """A pipeline whose tagger listens to an encoder and has learnt that one sentence."""
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    encoder = {
        "width": 32,
        "depth": 1,
        "embed_size": 100,
        "@architectures": "spacy.HashEmbedCNN.v2",
    }
    nlp.add_pipe("tok2vec", config={"model": encoder})
    listener = {"@architectures": "spacy.Tok2VecListener.v1", "width": 32}
    nlp.add_pipe("tagger", config={"model": {"tok2vec": listener}})
    nlp.add_pipe("sentencizer")
    words, tags = zip(*(pair.split("/") for pair in TAGGED.split()), strict=True)
    example = Example.from_dict(Doc(nlp.vocab, words=list(words)), {"tags": list(tags)})
    optimizer = nlp.initialize(lambda: [example])
    for _ in range(30):
        nlp.update([example], sgd=optimizer)
    path = tmp_path_factory.mktemp("tagger")
    nlp.to_disk(path)
    return path


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """A pipeline of rules that finds nested spans."""
    nlp = spacy.blank("en")
    nlp.add_pipe("span_ruler", config={"spans_key": "sc"}).add_patterns(
        [
            {"label": "LOC", "pattern": "England"},
            {"label": "TEAM", "pattern": "England"},
            {"label": "PER", "pattern": "Governor of the Bank of England"},
            {"label": "ORG", "pattern": "Bank of England"},
            {"label": "LOC", "pattern": [{"ORTH": "New"}, {"IS_SPACE": True}, {"ORTH": "York"}]},
            {"label": "@SUM", "pattern": [{"TEXT": {"REGEX": r"^[=+@-]\w"}}]},
        ]
    )
    path = tmp_path_factory.mktemp("model")
    nlp.to_disk(path)
    return path


@pytest.fixture
def apply(cli, model, tmp_path):
    """Runs `apply` into JSON Lines. Returns the rows and the command's result."""

    def run(source, *options, stdin=None, model=model):
        result = cli("apply", model, source, tmp_path / "out.jsonl", *options, stdin=stdin)
        lines = (tmp_path / "out.jsonl").read_bytes().splitlines()
        return list(map(json.loads, lines)), result

    return run


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(document, "BATCH_DOCUMENTS", 2)


@pytest.fixture
def news(write_jsonl):
    """Twelve documents, no two with the same offsets."""
    texts = [f"{'Now, ' * number}the Bank of England cut rates." for number in range(12)]
    return write_jsonl([{"id": number, "text": text} for number, text in enumerate(texts)])


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("round")
    for name, numbers in ("first", range(60)), ("mixed", range(40, 100)):
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows(numbers))))
    return folder


@pytest.fixture(scope="session")
def nlp(folder):
    docs = nested.convert(folder / "first.jsonl", lang="en")
    return nested.train(docs[:50], dev=docs[50:], epochs=25, overrides=QUICK, output=folder)
