import numpy as np
import torch
from torch import Tensor, nn

from ..arrays import Ints
from .dropout import Dropout
from .encoder import (
    CharacterCNN,
    Embedder,
    FixedVectors,
    TagEmbedding,
    WindowedEncoder,
    Words,
    WordTable,
    unit_variance,
)
from .terms import TermTable


class BiLSTMEncoder(WindowedEncoder):
    """A BiLSTM over [word; characters; lexicon vector; static vector; terms; tag; upstream].

    `upstream` is the output of another encoder, such as a transformer. It also goes round the
    LSTM, straight to the head.
    """

    def __init__(
        self,
        *,
        n_words: int,
        n_lexicon_words: int,
        lexicon_width: int,
        static_width: int,
        upstream_width: int,
        width: int,
        depth: int,
        word_width: int,
        character_width: int,
        tag_width: int,
        word_dropout: float,
        character_dropout: float,
        terms: dict[str, int] | None = None,
    ) -> None:
        super().__init__()
        self.output_width, self.static_width = width + upstream_width, static_width
        self.upstream_width, self.character_dropout = upstream_width, character_dropout
        self.words = WordTable(
            n_words=n_words, width=word_width, word_dropout=word_dropout, scale=0.1
        )
        self.characters = CharacterCNN(character_width=32, output_width=character_width)
        self.lexicon = FixedVectors(n_words=n_lexicon_words, width=lexicon_width)
        self.tags = TagEmbedding(tag_width) if tag_width else None
        self.dropout = Dropout()
        self.terms = TermTable(**terms) if terms else None
        given = lexicon_width + static_width + upstream_width
        given += self.terms.width if self.terms else 0
        inputs = [word_width + character_width + tag_width + given] + [width] * (depth - 1)
        # Two one-way LSTMs over padding are exact, and far quicker on a CPU than packed sequences.
        self.forwards = nn.ModuleList(nn.LSTM(size, width // 2) for size in inputs)
        self.backwards = nn.ModuleList(nn.LSTM(size, width // 2) for size in inputs)

    def embedder(self, words: Words, upstream: Tensor | None) -> Embedder:
        spelled, counted = self.characters(words.texts), unit_variance(self.lexicon(words.keys))
        device = spelled.device
        if self.training and self.character_dropout:
            # Spelling alone can memorise the training set, and the lexicon would go unused.
            hidden = torch.rand(len(spelled), device=device) < self.character_dropout
            spelled = spelled * ~(hidden & counted.any(1))[:, None]
        parts = [self.words(words.keys), spelled, counted]
        if words.static_vectors is not None:
            parts.append(unit_variance(torch.as_tensor(words.static_vectors, device=device)))
        if words.terms is not None:
            parts.append(torch.as_tensor(words.terms, device=device))
        table = torch.cat(parts, dim=1)

        def embed(places: Ints) -> Tensor:
            types = torch.as_tensor(words.types[places], device=device)
            inputs = [nn.functional.embedding(types, table)]
            if self.tags is not None:
                inputs.append(self.tags(words.tags[places].ravel()).unflatten(0, places.shape))
            if upstream is not None:
                inputs.append(nn.functional.embedding(types.new_tensor(places), upstream))
            return torch.cat(inputs, dim=2) if len(inputs) > 1 else inputs[0]

        return embed

    def encode(self, inputs: Tensor, lengths: Ints) -> Tensor:
        count, longest, _ = inputs.shape
        steps = np.arange(longest)[:, None]
        mirrored = np.where(steps < lengths, lengths - 1 - steps, steps) * count + np.arange(count)
        order = torch.as_tensor(mirrored.ravel(), device=inputs.device)

        def reverse(states: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, order).unflatten(0, (longest, count))

        states = inputs.transpose(0, 1).contiguous()  # (longest, windows, width)
        for forwards, backwards in zip(self.forwards, self.backwards, strict=True):
            states = self.dropout(states)
            states = torch.cat([forwards(states)[0], reverse(backwards(reverse(states))[0])], 2)
        if self.upstream_width:
            return torch.cat([states.transpose(0, 1), inputs[:, :, -self.upstream_width :]], dim=2)
        return states.transpose(0, 1)
