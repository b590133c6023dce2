"""Run-length coded masks, which three formats share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...utils.images import Size
from ...utils.regions import Region


def expand_runs(runs: Sequence[int], total: int) -> np.ndarray:
    """Flat bool mask from alternating run lengths that start with background."""
    _require_total(runs, total)
    return np.repeat(np.arange(len(runs)) % 2 == 1, np.array(runs, dtype=np.int64))


def count_runs(flat: np.ndarray) -> list[int]:
    """The inverse of ``expand_runs``."""
    changes = np.flatnonzero(np.diff(flat, prepend=False))
    return np.diff(changes, prepend=0, append=flat.size).tolist()


def region_to_json(region: Region) -> dict[str, Any]:
    return {'box': region.box, 'runs': count_runs(region.pixels.ravel())}


def region_from_json(stored: dict[str, Any]) -> Region:
    left, top, width, height = stored['box']
    return Region(top, left, expand_runs(stored['runs'], height * width).reshape(height, width))


def region_of_columns(runs: Sequence[int], size: Size) -> Region | None:
    """From runs down the columns of a whole map. Only the mask's own columns are expanded."""
    height, width = size
    _require_total(runs, height * width)
    if len(runs) < 2:
        return None
    left, first = divmod(runs[0], height)
    inner = [first, *runs[1 : len(runs) // 2 * 2]]
    inner.append(-sum(inner) % height)
    if not sum(inner):
        return None
    return Region.of(expand_runs(inner, sum(inner)).reshape(-1, height).T, 0, left)


def _require_total(runs: Sequence[int], total: int) -> None:
    if any(run < 0 for run in runs) or sum(runs) != total:
        raise ValueError(f"a mask's runs do not add up to its {total} pixels")
