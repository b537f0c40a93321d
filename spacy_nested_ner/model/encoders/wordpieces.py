"""A transformer's vocabulary without its layers: words' vectors from their wordpieces' embeddings.

Only `load_pretrained` imports transformers, so prediction does without it.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save
from tokenizers import Tokenizer
from torch import Tensor, nn

from ...errors import NestedNERError
from ..features import Floats

# A longer word is read from its beginning.
_WORD_CHARACTERS, _WORD_PIECES = 100, 24
_COMMON_PIECES = 50_000  # a vocabulary is numbered by frequency


def load_pretrained(source: str) -> tuple[str, Any]:
    """Download an encoder. Return its tokenizer as JSON, and the network."""
    from transformers import AutoModel, AutoTokenizer, logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # it would list every weight that is left out
    try:
        tokenizer: Any = AutoTokenizer.from_pretrained(source)
        network = AutoModel.from_pretrained(source, dtype=torch.float32)
    except (OSError, ValueError) as error:
        raise NestedNERError(
            f"Cannot load the transformer {source}. Check its name and your connection, or name "
            f"a folder that holds one (--transformer). {error}"
        ) from error
    finally:
        logging.set_verbosity(verbosity)
    if network.config.is_encoder_decoder or not hasattr(tokenizer, "backend_tokenizer"):
        raise NestedNERError(
            f"{source} is not an encoder with a fast tokenizer. Name one like BERT."
        )
    return tokenizer.backend_tokenizer.to_str(), network


def read_tokenizer(json: str) -> Tokenizer:
    tokenizer = Tokenizer.from_str(json)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def cut_into_wordpieces(tokenizer: Tokenizer, words: Sequence[str]) -> list[list[int]]:
    """Each word as if a space came before it, so that a corpus of tokens suits raw text."""
    tokenizer.encode_special_tokens = True  # "<s>" in a text is text
    spaced = [" " + word[:_WORD_CHARACTERS] for word in words]
    encoded: Any = tokenizer.encode(spaced, is_pretokenized=True, add_special_tokens=False)
    pieces: list[list[int]] = [[] for _ in words]
    for word, piece in zip(encoded.word_ids, encoded.ids, strict=True):
        pieces[word].append(piece)
    return [own[:_WORD_PIECES] for own in pieces]


class WordpieceTable(nn.Module):
    """The input embeddings on their principal components, in 8 bits with a step for each row.

    It has every piece of the vocabulary, so it cannot show which ones a corpus used.
    """

    rows: Tensor
    steps: Tensor

    def __init__(self, *, tokenizer: str, n_pieces: int, width: int) -> None:
        super().__init__()
        self.width, self._json = width, tokenizer
        self.register_buffer("rows", torch.zeros(n_pieces, width, dtype=torch.int8))
        self.register_buffer("steps", torch.zeros(n_pieces, 1))

    @cached_property
    def _parts(self) -> tuple[Tokenizer, np.ndarray, Floats]:
        return read_tokenizer(self._json), self.rows.cpu().numpy(), self.steps.cpu().numpy()

    def forward(self, words: Sequence[str]) -> Floats:
        """The sum of each word's pieces."""
        tokenizer, rows, steps = self._parts
        own = cut_into_wordpieces(tokenizer, words)
        pieces, sizes = [piece for each in own for piece in each], np.array([*map(len, own)])
        sums = np.zeros((len(words), self.width), dtype=np.float32)
        firsts = (sizes.cumsum() - sizes)[sizes > 0]
        sums[sizes > 0] = np.add.reduceat(rows[pieces] * steps[pieces], firsts)
        return sums


def save_embeddings(tokenizer: str, network: Any, path: Path) -> None:
    table = network.get_input_embeddings().weight.detach().half().cpu()
    path.write_bytes(save({"embeddings": table}, {"tokenizer": tokenizer}))


def fit_wordpieces(
    source: str, width: int, words: Sequence[str]
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The sizes and the weights of a table, whose components suit the language of these words.
    `source` is a transformer, or a file from `save_embeddings`.
    """
    if source.endswith(".safetensors") and Path(source).is_file():
        with safe_open(source, "pt") as file:
            tokenizer, table = file.metadata()["tokenizer"], file.get_tensor("embeddings").float()
    else:
        tokenizer, network = load_pretrained(source)
        table = network.get_input_embeddings().weight.detach()
    used = {piece for own in cut_into_wordpieces(read_tokenizer(tokenizer), words) for piece in own}
    own, common = table[sorted(used)], table[:_COMMON_PIECES]
    directions = torch.linalg.eigh(own.T.cov(correction=0) + common.T.cov()).eigenvectors
    rows = (table - (own.mean(0) + common.mean(0)) / 2) @ directions[:, -width:]
    steps = rows.abs().amax(1, keepdim=True).clamp(min=1e-9) / 127
    sizes = {"tokenizer": tokenizer, "n_pieces": len(rows), "width": rows.shape[1]}
    return sizes, {"rows": (rows / steps).round().to(torch.int8), "steps": steps}
