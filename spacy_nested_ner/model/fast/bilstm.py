import numpy as np
import torch
from torch import Tensor, nn

from ..arrays import Floats, Ints, ragged_range
from ..network.bilstm import BiLSTMEncoder
from ..network.encoder import WORDS_AT_ONCE, Words, character_trigrams, text_windows, unit_variance
from ..windows import Window, group_windows
from .layers import Linear, Table, array, one_blas_thread

_PADDED_WORDS = 4096


class FastBiLSTM:
    def __init__(self, module: BiLSTMEncoder) -> None:
        self.width = module.output_width
        self.words = Table(module.words.find, module.words.rows.weight)
        self.lexicon = Table(module.lexicon.find, unit_variance(module.lexicon.rows))
        self.characters = array(module.characters.characters.weight)
        self.convolution = Linear(module.characters.convolution)
        pairs = zip(module.forwards, module.backwards, strict=True)
        self.layers = [_Layer(*pair) for pair in pairs]

    @one_blas_thread()
    def __call__(self, words: Words, rows: Ints, output: Floats) -> None:
        """Write word k's vector to output[rows[k]]."""
        embedded, windows = self._embed(words), text_windows(words.lengths)
        if len(windows) == 1:
            states = self._encode(embedded, words.types[:, None], np.array([len(rows)]))
            output[rows] = states[:, 0]
            return
        for group in group_windows(windows, max_words=_PADDED_WORDS):
            self._encode_group(group, embedded, words.types, rows, output)

    def _embed(self, words: Words) -> Floats:
        blocks = range(0, len(words.texts), WORDS_AT_ONCE)
        spelled = np.concatenate([self._spell(words.texts[k : k + WORDS_AT_ONCE]) for k in blocks])
        parts = [self.words(words.keys), spelled, self.lexicon(words.keys)]
        if words.static_vectors is not None:
            parts.append(array(unit_variance(torch.as_tensor(words.static_vectors))))
        if words.terms is not None:
            parts.append(words.terms)
        return np.concatenate(parts, axis=1)

    def _spell(self, texts: list[str]) -> Floats:
        trigrams, offsets = character_trigrams(texts)
        features = self.characters.take(trigrams, axis=0).reshape(len(trigrams), -1)
        return np.maximum.reduceat(self.convolution(features), offsets)

    def _encode_group(
        self, group: list[Window], embedded: Floats, types: Ints, rows: Ints, output: Floats
    ) -> None:
        starts, stops, own_starts, own_stops = np.array(group).T
        places = np.minimum(starts + np.arange(group[0].size)[:, None], stops - 1)
        used, numbers = np.unique(types[places], return_inverse=True)
        states = self._encode(embedded[used], numbers.reshape(places.shape), stops - starts)
        owned, window = ragged_range(own_starts, own_stops)
        output[rows[owned]] = states[owned - starts[window], window]

    def _encode(self, table: Floats, numbers: Ints, lengths: Ints) -> Floats:
        states = self.layers[0](table, numbers, lengths)
        for layer in self.layers[1:]:
            numbers = np.arange(numbers.size).reshape(numbers.shape)
            states = layer(states.reshape(numbers.size, -1), numbers, lengths)
        return states


class _Layer:
    """Both directions of one LSTM layer, stepped together."""

    def __init__(self, *directions: nn.Module) -> None:
        def weights(name: str) -> Tensor:
            return torch.stack([_for_tanh(getattr(lstm, f"{name}_l0")) for lstm in directions])

        self.from_input = array(weights("weight_ih").flatten(0, 1).T)
        self.from_state = array(weights("weight_hh").transpose(1, 2))
        self.bias = array((weights("bias_ih") + weights("bias_hh")).flatten())

    def __call__(self, table: Floats, numbers: Ints, lengths: Ints) -> Floats:
        """The states for the inputs table[numbers]: (longest, texts), with the longest first."""
        (longest, count), width = numbers.shape, self.from_state.shape[1]
        # A word that occurs many times is projected once.
        projected = table @ self.from_input
        projected += self.bias
        projected = projected.reshape(-1, 4 * width)
        remaining = lengths - np.arange(1, longest + 1)[:, None]
        mirrored = np.maximum(remaining, 0), np.arange(count)
        rows = np.empty((longest, 2, count), dtype=np.int64)
        rows[:, 0], rows[:, 1] = 2 * numbers, 2 * numbers[mirrored] + 1

        states = np.zeros((longest + 1, 2, count, width), dtype=np.float32)
        cell = np.zeros((2, count, width), dtype=np.float32)
        half, open_texts = np.float32(0.5), 0
        for step, n_open in enumerate((remaining >= 0).sum(1).tolist()):
            if n_open != open_texts:
                open_texts = n_open
                cell, own_rows, own = cell[:, :n_open], rows[:, :, :n_open], states[:, :, :n_open]
                gates = np.empty((2, n_open, 4 * width), dtype=np.float32)
                sigmoids = gates[:, :, : 3 * width]
                admit, keep, show, new = (
                    gates[:, :, k * width : (k + 1) * width] for k in range(4)
                )
            np.matmul(own[step], self.from_state, gates)
            gates += projected.take(own_rows[step], 0)
            np.tanh(gates, gates)
            sigmoids *= half
            sigmoids += half
            cell *= keep
            cell += admit * new
            np.multiply(np.tanh(cell), show, own[step + 1])
        return np.concatenate([states[1:, 0], states[1:, 1][mirrored]], axis=2)


def _for_tanh(weight: Tensor) -> Tensor:
    """sigmoid(x) = (1 + tanh(x / 2)) / 2, so one tanh serves all four gates."""
    admit, keep, new, show = weight.chunk(4)
    return torch.cat([admit / 2, keep / 2, show / 2, new])
