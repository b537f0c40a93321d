"""A seeded truncated SVD of a sparse matrix, by subspace iteration (Halko et al. 2011)."""

import numpy as np

_EXTRA_DIRECTIONS = 32
_ITERATIONS = 5
_BLOCK_ENTRIES = 4096  # keeps the gathered rows in the processor's cache


class SparseMatrix:
    """Rows with equally many entries form dense blocks, which numpy multiplies quickly."""

    def __init__(
        self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, n_rows: int
    ) -> None:
        self.n_rows = n_rows
        self.blocks = []
        by_row = rows.argsort(kind="stable")
        sizes = np.bincount(rows, minlength=n_rows)
        firsts = sizes.cumsum() - sizes
        for size in np.unique(sizes[sizes > 0]):
            members = np.flatnonzero(sizes == size)
            step = max(1, _BLOCK_ENTRIES // size)
            for block in np.split(members, range(step, len(members), step)):
                entries = by_row[firsts[block, None] + np.arange(size)]
                self.blocks.append((block, columns[entries], values[entries][:, None, :]))

    def __matmul__(self, dense: np.ndarray) -> np.ndarray:
        dense = np.ascontiguousarray(dense, dtype=np.float32)
        product = np.zeros((self.n_rows, dense.shape[1]), dtype=np.float32)
        for rows, columns, values in self.blocks:
            product[rows] = (values @ dense.take(columns, axis=0))[:, 0]
        return product


def embed_rows(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int], width: int
) -> np.ndarray:
    """U * sqrt(S) for the `width` largest singular values, with zeros beyond the matrix's rank."""
    embedded = np.zeros((shape[0], width), dtype=np.float32)
    if not len(values):
        return embedded
    matrix = SparseMatrix(rows, columns, values, shape[0])
    transposed = SparseMatrix(columns, rows, values, shape[1])
    basis = np.random.default_rng(0).standard_normal((shape[1], width + _EXTRA_DIRECTIONS))
    for _ in range(_ITERATIONS):
        basis = _singular_vectors(transposed @ (matrix @ basis), power=0, floor=1e-6)
    found = _singular_vectors(matrix @ basis, power=0.5, floor=3e-4)[:, :width]
    embedded[:, : found.shape[1]] = found
    # A singular vector's sign is arbitrary, and libraries choose differently.
    return np.where(embedded.max(axis=0) < -embedded.min(axis=0), -embedded, embedded)


def _singular_vectors(tall: np.ndarray, power: float, floor: float) -> np.ndarray:
    """U * S ** power, largest first. Under `floor` times the largest S is float32 rounding."""
    tall = tall.astype(np.float64)
    squares, directions = np.linalg.eigh(tall.T @ tall)  # ten times as fast as a QR or an SVD
    kept = np.flatnonzero(squares > floor**2 * squares[-1])[::-1]
    return tall @ (directions[:, kept] * squares[kept] ** ((power - 1) / 2))
