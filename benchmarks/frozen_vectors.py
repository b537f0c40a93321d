"""Gives a peer the frozen vectors of one of our runs. As a script, it is `nested-ner` with that."""

from functools import cache
from pathlib import Path

import spacy
from thinc.api import Maxout, Model, chain, concatenate, with_array

from spacy_nested_ner import cli
from spacy_nested_ner.model.encoders.frozen import FrozenLayer, frozen_layers

ARCHITECTURE = "benchmarks.with_frozen_vectors"


@cache
def frozen_layer(training: str) -> FrozenLayer:
    (layer,) = frozen_layers(spacy.load(Path(training, "model-best")).get_pipe("nested_ner").model)
    layer.use_cache(Path(training, "cache"))
    return layer


@spacy.registry.architectures(ARCHITECTURE)
def with_frozen_vectors(embed: Model, training: str, width: int) -> Model:
    """The peer's own embedding and the frozen vectors, mixed to its encoder's width."""
    layer = frozen_layer(training)
    vectors = Model("vectors", lambda model, docs, is_train: layer(docs, is_train))
    inputs = width + layer.get_dim("nO")
    mix = Maxout(nO=width, nI=inputs, nP=2, dropout=0.0, normalize=True)
    return chain(concatenate(embed, vectors), with_array(mix))


if __name__ == "__main__":
    cli.main()
