import pytest
import spacy
from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab

from spacy_nested_ner.errors import NestedNERError
from spacy_nested_ner.pipeline import loading
from spacy_nested_ner.pipeline.loading import Tagger


def test_tags_are_added_and_the_rest_is_kept(cli, write_corpus, tagger, tmp_path):
    result = cli("tag", write_corpus(), tmp_path / "out.spacy", "--tagger", tagger)
    assert "Tagged 3 of 3" in result.output
    doc, *_ = DocBin(store_user_data=True).from_disk(tmp_path / "out.spacy").get_docs(Vocab())
    assert [token.tag_ for token in doc] == ["DT", "NNP", "IN", "NNP", "VBD", "NN", "NNS", "."]
    assert [span.text for span in doc.spans["sc"]] == ["Bank of England", "England"]
    assert doc.user_data == {"origin": "news"}


@pytest.mark.parametrize(("tagged", "message"), [(True, "own tags"), (False, "has no tags")])
def test_without_a_tagger_the_corpus_is_copied(cli, write_corpus, tmp_path, tagged, message):
    corpus = write_corpus(tagged=tagged)
    assert message in cli("tag", corpus, tmp_path / "out.spacy", "--tagger", "").output
    assert (tmp_path / "out.spacy").read_bytes() == corpus.read_bytes()


def test_only_the_components_that_tags_need_run(tagger):
    assert Tagger(str(tagger)).nlp.pipe_names == ["tok2vec", "tagger"]


def test_coarse_tags_from_rules_serve_across_windows(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "_WINDOW", 2)
    nlp = spacy.blank("en")
    nlp.add_pipe("attribute_ruler").add([[{"IS_DIGIT": True}]], {"POS": "NUM"})
    nlp.to_disk(tmp_path)
    texts = [Doc(Vocab()), Doc(Vocab(), ["1", "a", "2", "3", "b"])]
    assert Tagger(str(tmp_path))(texts) == [[], ["NUM", "", "NUM", "NUM", ""]]


def test_bad_input_is_explained(cli, write_corpus, tmp_path):
    output = tmp_path / "out.spacy"
    spacy.blank("en").to_disk(tmp_path / "blank")
    with pytest.raises(NestedNERError, match="no component that sets tags"):
        cli("tag", write_corpus(), output, "--tagger", tmp_path / "blank")
    with pytest.raises(NestedNERError, match="no spaCy pipeline 'en_absent'"):
        cli("tag", write_corpus(), output, "--tagger", "en_absent")
    (tmp_path / "bad.spacy").write_text("plain text")
    with pytest.raises(NestedNERError, match=r"bad\.spacy: not a whole \.spacy file"):
        cli("tag", tmp_path / "bad.spacy", output)
    assert not output.exists()
