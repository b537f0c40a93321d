"""Static word vectors from a teacher's transformer, which teach its student unseen words."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from spacy.vectors import Vectors

from ..corpus.converting import blank_pipeline
from ..files import explain_full_disk
from ..model.encoders.frozen import FrozenLayer

WIDTH = 192
_VOCABULARY = 50_000  # of the transformer's own pieces, which are numbered by frequency
_TEXT_WORDS = 50_000


def write_student_vectors(layer: FrozenLayer, tokens: Iterable[str], lang: str, path: Path) -> None:
    """Save a blank pipeline with vectors for the transformer's whole words and common tokens.

    A word's vector is the mean of its pieces' input embeddings, on their principal components.
    """
    module, nlp = layer.module, blank_pipeline(lang)
    numbers = range(min(module.tokenizer.get_vocab_size(), _VOCABULARY))
    spelled = [module.tokenizer.decode([number]).strip() for number in numbers]
    pairs = zip(spelled, module.wordpieces(spelled), strict=True)
    whole = [word for word, pieces in pairs if len(pieces) == 1 and word.isalpha()]
    common = [word for word, _ in Counter(tokens).most_common(_TEXT_WORDS) if not word.isspace()]
    words = list(dict.fromkeys([*common, *whole]))
    table = module.transformer.get_input_embeddings().weight.detach().cpu().numpy()
    rows = np.stack([table[pieces].sum(0) for pieces in module.wordpieces(words)])
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)
    rows -= rows.mean(0)
    _, directions = np.linalg.eigh(rows.T @ rows)
    keys = [nlp.vocab.strings.add(word) for word in words]
    nlp.vocab.vectors = Vectors(
        strings=nlp.vocab.strings, data=rows @ directions[:, -WIDTH:], keys=keys, name="student"
    )
    with explain_full_disk(path, "Free some space and run the same command again."):
        nlp.to_disk(path)
