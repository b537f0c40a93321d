"""A trie of id sequences, kept as one sorted array of keys per depth.

A node is its position in its depth's array, and its key packs its parent node with its own id.
One `searchsorted` then takes every position in a text a step deeper.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

NO_ID = -1
_MANY = 1000
_FEW = 24


def pack(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """One int64 per pair. A pair that holds NO_ID is negative, so it equals no stored key."""
    return (left.astype(np.int64, copy=False) << 32) | right


def unpack(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return keys >> 32, keys & 0xFFFFFFFF


def find(sorted_keys: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each key stands in `sorted_keys`, and whether it is there at all."""
    if not len(sorted_keys):
        return np.zeros(len(keys), dtype=np.int64), np.zeros(len(keys), dtype=bool)
    if len(keys) > _MANY:  # many searches run faster in order, by more than the sort costs
        order, places = keys.argsort(), np.zeros(len(keys), dtype=np.int64)
        places[order] = sorted_keys.searchsorted(keys[order])
    else:
        places = sorted_keys.searchsorted(keys)
    return places, sorted_keys.take(places, mode="clip") == keys


def walk(
    levels: Sequence[np.ndarray], ids: np.ndarray, starts: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each depth, those `starts` in `ids` whose path gets that deep, and their nodes."""
    ids = np.concatenate([np.maximum(ids, NO_ID), [NO_ID]])  # every path ends inside the array
    nodes = np.zeros(len(starts), dtype=np.int64)
    for depth, level in enumerate(levels):
        nodes, found = _step(level, nodes, ids[starts + depth])
        (alive,) = found.nonzero()
        starts, nodes = starts[alive], nodes[alive]
        yield starts, nodes


def descend(
    levels: Sequence[np.ndarray], ids: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The last step of the walk, or the root if there are no levels."""
    root = starts, np.zeros(len(starts), dtype=np.int64)
    return deque(chain([root], walk(levels, ids, starts)), maxlen=1)[0]


def _step(level: np.ndarray, nodes: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if len(ids) > _MANY:
        n_nodes, n_ids = nodes.max() + 1, ids.max() + 2  # the spare column is for NO_ID
        if n_nodes * n_ids < 32 * len(ids):  # as at the root, and for tags: a table beats a search
            parents, own = unpack(level)
            needed = np.flatnonzero((parents < n_nodes) & (own < n_ids - 1))
            table = np.full(n_nodes * n_ids, NO_ID, dtype=np.int32)
            table[parents[needed] * n_ids + own[needed] + 1] = needed
            children = table[nodes * n_ids + ids + 1].astype(np.int64)
            return children, children != NO_ID
    return find(level, pack(nodes, ids))


def index_rows(rows: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The trie of some padded rows and, for each depth, the row that ends at each node."""
    levels, row_of_node = [], []
    lengths = (rows != NO_ID).sum(axis=1)
    alive = np.arange(len(rows))
    nodes = np.zeros(len(rows), dtype=np.int64)
    for depth in range(rows.shape[1]):
        level, nodes = np.unique(pack(nodes, rows[alive, depth]), return_inverse=True)
        ends_here = lengths[alive] == depth + 1
        ending = np.full(len(level), NO_ID, dtype=np.int64)
        ending[nodes[ends_here]] = alive[ends_here]
        levels.append(level)
        row_of_node.append(ending)
        alive, nodes = alive[~ends_here], nodes[~ends_here]
    return levels, row_of_node


def spell_nodes(levels: Sequence[np.ndarray], width: int) -> np.ndarray:
    """The sequence of every node, depth after depth, as rows padded to `width`."""
    blocks = [np.full((1, width), NO_ID, dtype=np.int32)]  # the root
    for depth, level in enumerate(levels):
        parents, ids = unpack(level)
        blocks.append(blocks[-1][parents])
        blocks[-1][:, depth] = ids
    return np.concatenate(blocks)[1:]


class Trie:
    """Finds some padded rows of ids wherever they occur."""

    def __init__(self, rows: np.ndarray) -> None:
        self.levels, self.row_of_node = index_rows(rows)

    def match(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The start, length and number of each row that occurs, by start and then by length."""
        if len(ids) <= _FEW:
            return self._match_few(ids.tolist())
        table = np.full((len(ids), len(self.levels)), NO_ID, dtype=np.int64)
        for depth, (starts, nodes) in enumerate(walk(self.levels, ids, np.arange(len(ids)))):
            if not len(starts):
                break
            table[starts, depth] = self.row_of_node[depth][nodes]
        starts, depths = np.nonzero(table != NO_ID)
        return starts.astype(np.int64), depths.astype(np.int64) + 1, table[starts, depths]

    def _match_few(self, ids: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For so few, numpy would be slower."""
        found, views = [], [level.data for level in self.levels]
        for start in range(len(ids)):
            node = 0
            for depth, (level, own) in enumerate(zip(views, ids[start:], strict=False)):
                key = node << 32 | own
                node = bisect_left(level, key)
                if node == len(level) or level[node] != key:
                    break
                if (row := self.row_of_node[depth].item(node)) != NO_ID:
                    found.append((start, depth + 1, row))
        starts, lengths, rows = np.array(found, dtype=np.int64).reshape(-1, 3).T.copy()
        return starts, lengths, rows
