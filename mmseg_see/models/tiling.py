"""Inference in overlapping tiles: MMSeg's ``test_cfg.mode='slide'``, without its seams.

The ONNX export compiles the free functions, so they keep to TorchScript.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import torch
from torch import Tensor

from ..utils.errors import InputError, require_choice
from ..utils.images import Size
from ..utils.input_size import MAX_INPUT_SIDE
from ..utils.progress import chunks

MIN_TILE_SIDE = 16
MOST_STEPS_PER_TILE = 16


@dataclass(frozen=True)
class Tiling:
    size: Size  # of a tile
    stride: Size  # the most that neighbours lie apart

    @classmethod
    def of(cls, test_cfg: Mapping[str, Any] | None) -> 'Tiling | None':
        """None for a segmentor that sees its input whole."""
        test_cfg = test_cfg or {}
        require_choice('test_cfg.mode', mode := test_cfg.get('mode', 'whole'), ('whole', 'slide'))
        if mode == 'whole':
            return None
        size, stride = _pair(test_cfg, 'crop_size'), _pair(test_cfg, 'stride')
        if min(size) < MIN_TILE_SIDE or max(size) > MAX_INPUT_SIDE:
            raise InputError(
                f'test_cfg.crop_size is {size}; use {MIN_TILE_SIDE} to {MAX_INPUT_SIDE} pixels.'
            )
        if not all(a / MOST_STEPS_PER_TILE <= b <= a for a, b in zip(size, stride, strict=True)):
            raise InputError(
                f'test_cfg.stride is {stride}; use from 1/{MOST_STEPS_PER_TILE} of the '
                f'crop_size {size} to all of it.'
            )
        return cls(size, stride)

    def blend(self, network: Callable[[Tensor], Tensor], images: Tensor, batch: int) -> Tensor:
        """(N, 3, H, W) -> (N, C, H, W). ``network`` maps up to ``batch`` tiles likewise."""
        count, _, height, width = images.shape
        if height < self.size[0] or width < self.size[1]:
            filled = mirror_to(images, *self.size)
            return self.blend(network, filled, batch)[:, :, :height, :width]
        rows, columns = self._spans(0, height), self._spans(1, width)
        total = None
        for part in chunks(list(product(range(count), rows, columns)), batch):
            outputs = network(torch.stack([images[n, :, y, x] for n, (y, _), (x, _) in part]))
            if total is None:
                total = outputs.new_zeros(count, outputs.shape[1], height, width)
            for output, (n, (y, down), (x, across)) in zip(outputs, part, strict=True):
                total[n, :, y, x].addcmul_(output, down.to(output)[:, None] * across.to(output))
        assert total is not None
        return total

    def _spans(self, axis: int, length: int) -> list[tuple[slice, Tensor]]:
        """Each tile's place along an axis, and its weights there."""
        tile = self.size[axis]
        starts, weights = lay_tiles(length, tile, self.stride[axis])
        places = [slice(start, start + tile) for start in starts.tolist()]
        return [(place, own[place]) for place, own in zip(places, weights, strict=True)]


def lay_tiles(length: int, tile: int, stride: int) -> tuple[Tensor, Tensor]:
    """Spread tiles evenly along an axis: their starts (n,) and their weights (n, length).

    A weight fades to nothing at its tile's edge, where a network knows least. The weights
    at a pixel sum to one, and so do the products of a row's and a column's.
    """
    steps = (length - tile + stride - 1) // stride
    starts = torch.arange(steps + 1) * (length - tile) // max(steps, 1)
    along = ((torch.arange(length)[None] - starts[:, None]).float() + 0.5) / tile
    weights = torch.sin(math.pi * along) ** 2 * ((along > 0) & (along < 1)).float()
    return starts, weights / weights.sum(0, keepdim=True)


def mirror_to(images: Tensor, height: int, width: int) -> Tensor:
    """Extend (N, C, H, W) to at least this size. A flat fill would look like an object's edge."""
    rows = _mirrored(images.shape[2], height).to(images.device)
    columns = _mirrored(images.shape[3], width).to(images.device)
    return images.index_select(2, rows).index_select(3, columns)


def _mirrored(length: int, least: int) -> Tensor:
    places = torch.arange(max(length, least)) % (2 * length)
    return torch.minimum(places, 2 * length - 1 - places)


def _pair(test_cfg: Mapping[str, Any], name: str) -> Size:
    match test_cfg.get(name):
        case [int(height), int(width)]:
            return height, width
        case other:
            raise InputError(f'test_cfg.{name} is {other!r}; give a height and a width in pixels.')
