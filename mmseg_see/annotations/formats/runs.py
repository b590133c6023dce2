"""Run-length coded masks, which three formats share."""

from collections.abc import Sequence

import numpy as np


def expand_runs(runs: Sequence[int], total: int) -> np.ndarray:
    """Flat bool mask from alternating run lengths that start with background."""
    if any(run < 0 for run in runs) or sum(runs) != total:
        raise ValueError(f"a mask's runs do not add up to its {total} pixels")
    return np.repeat(np.arange(len(runs)) % 2 == 1, np.array(runs, dtype=np.int64))


def count_runs(flat: np.ndarray) -> list[int]:
    """The inverse of ``expand_runs``."""
    changes = np.flatnonzero(np.diff(flat, prepend=False))
    return np.diff(changes, prepend=0, append=flat.size).tolist()
