import textwrap
import unicodedata

import pytest
import spacy
from spacy.tokens import Doc, DocBin

from spacy_nested_ner import set_mentions
from spacy_nested_ner.errors import NestedNERError
from spacy_nested_ner.lexicon import Lexicon, build_lexicon
from spacy_nested_ner.training import lexicon_step as lexicon_job

WORDS = ["The", "Bank", "of", "England", "cut", "interest", "rates"]
TAGS = ["DT", "NNP", "IN", "NNP", "VBD", "NN", "NNS", "."]


@pytest.fixture
def write_corpus(tmp_path):
    """Writes one sentence three times. Copies count as one document, so its last mark differs."""

    def write(name="corpus.spacy", tagged=False):
        vocab = spacy.vocab.Vocab()
        docs = [Doc(vocab, [*WORDS, mark], tags=TAGS if tagged else None) for mark in ".!?"]
        return write_docs(tmp_path / name, docs)

    return write


@pytest.fixture
def build(cli, tmp_path):
    def build(corpus, *options):
        result = cli("lexicon", corpus, tmp_path / "lexicon", "--lang", "en", *options)
        return Lexicon.from_disk(tmp_path / "lexicon"), result.output

    return build


@pytest.mark.parametrize(
    ("tagged", "asked", "kind", "message"),
    [
        (True, "auto", "tag-pmi", "has tags, so the kind is tag-pmi"),
        (False, "auto", "word-pmi", "no tags and no --tagger is named, so the kind is word-pmi"),
        (False, "tag-frequency", "word-frequency", "so the kind is word-frequency"),
        (True, "word-pmi", "word-pmi", "the bank of england cut interest rates"),
    ],
)
def test_the_kind_follows_the_tags(build, write_corpus, tagged, asked, kind, message):
    unset = ["--text", "", "--tagger", "", "--threshold", ""]
    lexicon, output = build(write_corpus(tagged=tagged), "--kind", asked, *unset)
    assert lexicon.kind == kind
    assert message in output


def test_a_tagger_gives_what_stored_tags_give(build, write_corpus, tagger, tmp_path):
    (tmp_path / "more.lines").write_text("\n".join(" ".join([*WORDS, mark]) for mark in ".!?"))
    (tmp_path / "tagged").mkdir()
    write_corpus("tagged/a.spacy", tagged=True)
    write_corpus("tagged/b.spacy", tagged=True)
    stored, _ = build(tmp_path / "tagged")
    by_tagger, output = build(write_corpus(), "--tagger", tagger, "--text", tmp_path / "more.lines")
    assert by_tagger.kind == "tag-pmi"
    assert by_tagger.to_bytes() == stored.to_bytes()
    assert "have no tags" not in output


def test_untagged_text_is_used_and_reported(build, write_corpus, write_jsonl):
    more = write_jsonl([{"text": "Stem cells divide."}, {"text": "stem cells divide."}])
    lexicon, output = build(write_corpus(tagged=True), "--text", more)
    assert "8 words have no tags" in output
    assert "stem cells divide" in output
    assert lexicon.vectors[lexicon.words.index("stem")].any()


def test_text_files_stream_by_lines_without_whitespace(build, tmp_path, monkeypatch):
    monkeypatch.setattr(lexicon_job, "BATCH_CHARACTERS", 20)
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/a.txt").write_bytes(
        b"\xef\xbb\xbf" + b"Stem  cells\r\n\r\ndivide, die\n" * 5
    )
    (tmp_path / "texts/b.txt").write_text("stem cells\ndivide, die")
    (tmp_path / "texts/scan.pdf").write_bytes(b"%PDF")
    lexicon, output = build(tmp_path / "texts")
    expected = [(["stem", "cells"], None), (["divide", ",", "die"], None)] * 6
    assert lexicon.to_bytes() == build_lexicon(lambda: expected).to_bytes()
    assert "1 .pdf" in output


def test_bad_input_stops_the_build(build, cli, write_corpus, write_jsonl, tmp_path):
    corpus = write_corpus()
    (tmp_path / "empty").mkdir()
    for options, message in [
        (["--text", write_jsonl([{"text": "a"}, {"body": "b"}])], "line 2: it has no column"),
        (["--text", tmp_path / "absent"], "no file or folder"),
        (["--text", tmp_path / "empty"], "no documents in"),
        (["--threshold", "high"], "must be a number"),
        (["--lang", "klingon"], "--lang klingon: spaCy cannot load"),
    ]:
        with pytest.raises(NestedNERError, match=message):
            build(corpus, *options)
    assert not (tmp_path / "lexicon").exists()
    with pytest.raises(NestedNERError, match="is an input"):
        cli("lexicon", corpus, corpus)


def write_docs(path, texts, user_data=()):
    nlp = spacy.blank("xx")
    docs = [nlp(text) if isinstance(text, str) else text for text in texts]
    for doc, own in zip(docs, user_data, strict=False):
        doc.user_data.update(own)
    DocBin(docs=docs, store_user_data=True).to_disk(path)
    return path


def test_text_that_repeats_the_dev_or_test_set_stays_out(build, write_corpus, write, tmp_path):
    dev = "Żaneta Quillfeather was admitted on Monday with a cough, and went home on Friday."
    test = "Zorvexine twice a day."
    write_docs(tmp_path / "dev.spacy", [dev])
    write_docs(tmp_path / "test.spacy", [test])
    filler = "Nurses change shifts at noon. " * 60
    copies = textwrap.fill(unicodedata.normalize("NFD", dev.upper()), 20), test.replace(".", " .")
    for number, copy in enumerate(copies * 2):
        write(f"texts/{number}.txt", f"Note {number}. {filler}{copy} {filler}")
    lexicon, output = build(write_corpus(), "--text", tmp_path / "texts")
    assert "nurses" in lexicon.words and "that hold dev or test text" in output
    assert not {"żaneta", "quillfeather", "friday", "zorvexine"} & set(lexicon.words)
    report = lexicon_job.run_lexicon_job(
        write_corpus(), [tmp_path / "texts"], lang="en", held_out=[]
    )
    assert {"żaneta", "quillfeather", "friday", "zorvexine"} <= set(report.lexicon.words)


def test_the_words_are_those_that_the_model_will_read(tmp_path):
    nlp = spacy.blank("xx")
    docs = [nlp(f"Give aspirin|daily {number} 北京") for number in range(9)]
    for doc in docs:
        set_mentions(doc, [([(5, 12)], "DRUG")])
    corpus = write_docs(tmp_path / "corpus.spacy", docs)
    for tokenizer, word in ("fitted", "aspirin"), ("stock", "aspirin|daily"):
        report = lexicon_job.run_lexicon_job(corpus, [], lang="en", tokenizer=tokenizer)
        assert {word, "北", "京"} <= set(report.lexicon.words)


def test_a_name_that_one_source_repeats_is_left_out(tmp_path, write):
    note = "{0} has a cough. {0} is better on day {1}."
    docs = [
        (note.format("Solo", 0), {}),
        *((note.format("Sentences", n), {"id": "a"}) for n in (1, 2)),
        *((note.format("Grouped", n), {"nested_ner": {"group": "b"}}) for n in (3, 4)),
        *[(note.format("Copied", 5), {})] * 2,
        (note.format("Pooled", 6), {}),
        *((note.format("Shared", n), {}) for n in (7, 8)),
    ]
    corpus = write_docs(tmp_path / "corpus.spacy", *zip(*docs, strict=True))
    pool = [note.format("Pooled", 6), *[note.format("Unlabelled", 9)] * 2]
    texts = [write("pool.lines", "\n".join(pool))]
    words = lexicon_job.run_lexicon_job(corpus, texts, lang="en").lexicon.words
    assert set(words) == {"shared", "has", "a", "cough", ".", "is", "better", "on", "day"}


@pytest.mark.parametrize("n_docs", [1, 100])
def test_a_corpus_of_one_long_document_keeps_its_common_words(tmp_path, n_docs):
    texts = [f"Rates rose {number} times. " * (1500 // n_docs) for number in range(n_docs)]
    texts[0] = "Quillfeather met Quillfeather. " + texts[0]
    corpus = write_docs(tmp_path / "corpus.spacy", texts, [{"id": "book"}] * n_docs)
    words = lexicon_job.run_lexicon_job(corpus, [], lang="en").lexicon.words
    assert "rates" in words and "quillfeather" not in words
