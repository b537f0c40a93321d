import re

import pytest
import spacy
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import fix_random_seed
from thinc.api import Adam

from spacy_nested_ner.data.text import FINGERPRINT_KEY

TEXTS = [
    "She studied at [ORG the University of [GPE Oslo]] last year .",
    "[PER Ana Silva] leads [ORG the [ORG Bank of [GPE Ghana]] board] now .",
    "[GPE+ORG Ghana] signed with [ORG the University of [GPE Lyon]] .",
    "Nothing happened last year .",
    "He met [PER Ana Silva] in [GPE Oslo] .",
]
ENCODERS = {
    "bilstm": {"@architectures": "spacy-nested-ner.BiLSTMEncoder.v1", "width": 48},
    "attention": {
        "@architectures": "spacy-nested-ner.SelfAttentionEncoder.v1",
        "width": 32,
        "depth": 2,
    },
    "cnn": {
        "@architectures": "spacy.HashEmbedCNN.v2",
        "width": 32,
        "depth": 2,
        "embed_size": 300,
        "window_size": 1,
        "maxout_pieces": 2,
        "subword_features": True,
        "pretrained_vectors": None,
    },
    "listener": {"@architectures": "spacy.Tok2VecListener.v1", "width": 32, "upstream": "*"},
}


class Kit:
    """Builds and trains tiny pipelines on bracketed text."""

    texts = TEXTS

    def example(self, nlp, marked, key="sc"):
        text, spans, opened = "", [], []
        for label, close, plain in re.findall(r"\[(\S+) |(\])|([^\[\]]+)", marked):
            if label:
                opened.append((len(text), label))
            elif close:
                start, labels = opened.pop()
                spans += [(start, len(text), label) for label in labels.split("+")]
            text += plain
        gold = nlp.make_doc(text)
        gold.spans[key] = [gold.char_span(*span) for span in spans]
        return Example(nlp.make_doc(text), gold)

    def examples(self, nlp, texts=TEXTS, key="sc"):
        return [self.example(nlp, text, key) for text in texts]

    def pipeline(
        self,
        encoder="bilstm",
        head="FilteredChartHead",
        head_settings=(),
        head_version=1,
        **settings,
    ):
        fix_random_seed(0)
        nlp = spacy.blank("en")
        if encoder == "listener":
            nlp.add_pipe("tok2vec", config={"model": ENCODERS["cnn"]})
        model = {
            "@architectures": "spacy-nested-ner.NestedNER.v1",
            "tok2vec": ENCODERS[encoder] if isinstance(encoder, str) else encoder,
            "head": {
                "@architectures": f"spacy-nested-ner.{head}.v{head_version}",
                **dict(head_settings),
            },
        }
        nlp.add_pipe("nested_ner", config={"model": model, **settings})
        return nlp

    def train(self, nlp, examples=None, steps=80, rate=0.01, initialize=True):
        examples = examples or self.examples(nlp, key=nlp.get_pipe("nested_ner").key)
        if initialize:
            copies = [Example(each.predicted, each.reference.copy()) for each in examples]
            for each in copies:  # an n-gram enters the lexicon when two documents have it
                each.reference.user_data[FINGERPRINT_KEY] = None
            nlp.initialize(lambda: examples + copies)
        optimizer = Adam(rate)
        for step in range(steps):
            optimizer.learn_rate = rate * min(1, 2 - 2 * step / steps)
            nlp.update(examples, sgd=optimizer)
        return nlp

    def mentions(self, doc: Doc, key="sc"):
        return sorted((span.start_char, span.end_char, span.label_) for span in doc.spans[key])

    def assert_knows_the_texts(self, nlp, key="sc"):
        for example in self.examples(nlp):
            assert self.mentions(nlp(example.text), key) == self.mentions(example.reference)


@pytest.fixture(scope="session")
def kit():
    return Kit()


@pytest.fixture(scope="session")
def saved(kit, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved")
    kit.train(kit.pipeline()).to_disk(path)
    return path


@pytest.fixture(scope="session")
def trained(saved):
    """Shared, so tests leave it as it is."""
    return spacy.load(saved)
