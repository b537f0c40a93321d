import pytest

from spacy_nested_ner.errors import NestedNERError
from spacy_nested_ner.lexicon import Lexicon, build_lexicon
from spacy_nested_ner.training import lexicon_step as lexicon_job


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
    (tmp_path / "more.txt").write_text("The Bank of England cut interest rates.")
    (tmp_path / "tagged").mkdir()
    write_corpus("tagged/a.spacy", tagged=True)
    write_corpus("tagged/b.spacy", tagged=True)
    stored, _ = build(tmp_path / "tagged")
    by_tagger, output = build(
        write_corpus(), "--tagger", tagger, *["--text", tmp_path / "more.txt"] * 3
    )
    assert by_tagger.kind == "tag-pmi"
    assert by_tagger.to_bytes() == stored.to_bytes()
    assert "have no tags" not in output


def test_untagged_text_is_used_and_reported(build, write_corpus, write_jsonl):
    more = write_jsonl([{"text": "Stem cells divide"}] * 2)
    lexicon, output = build(write_corpus(tagged=True), "--text", more)
    assert "6 words have no tags" in output
    assert "stem cells divide" in output
    assert lexicon.vectors[lexicon.words.index("stem")].any()


def test_text_files_stream_by_lines_without_whitespace(build, tmp_path, monkeypatch):
    monkeypatch.setattr(lexicon_job, "BATCH_CHARACTERS", 20)
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/a.txt").write_bytes(
        b"\xef\xbb\xbf" + b"Stem  cells\r\n\r\ndivide, die\n" * 5
    )
    (tmp_path / "texts/scan.pdf").write_bytes(b"%PDF")
    lexicon, output = build(tmp_path / "texts")
    expected = [(["stem", "cells"], None), (["divide", ",", "die"], None)] * 5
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
    with pytest.raises(NestedNERError, match="Name a new file"):
        cli("lexicon", corpus, corpus)
