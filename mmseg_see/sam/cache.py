"""The disk cache that lets frozen SAM encode each view of an image once."""

import logging
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
import torch
import zstandard
from torch import Tensor

from ..utils.cache_folder import NAME_FILE, SUFFIX, cache_folder, entries
from ..utils.files import PathLike, write_atomically
from .types import Embedding

KEEP_FREE = 2 * 2**30  # of the disk, so that checkpoints still fit

logger = logging.getLogger('mmseg_see')


class PackedEmbedding(NamedTuple):
    """An embedding in eight bits a value, scaled per channel.

    Fresh embeddings are packed too, so a result never depends on what was cached.
    """

    codes: Sequence[Tensor]  # (h, w, C) uint8 per level
    ranges: Sequence[Tensor]  # (2, C) per level: lowest value and step
    extent: tuple[int, int]

    @classmethod
    def pack(cls, embedding: Embedding) -> 'PackedEmbedding':
        codes, ranges = [], []
        for level in embedding.features:
            low = level.amin((0, 1))
            step = ((level.amax((0, 1)) - low) / 255).clamp(min=1e-12)
            codes.append((level - low).div_(step).round_().to(torch.uint8))
            ranges.append(torch.stack([low, step]))
        return cls(codes, ranges, embedding.extent)

    def unpack(self, device: torch.device, levels: int | None = None) -> Embedding:
        """All levels, or the first so many."""
        features = []
        for codes, limits in zip(self.codes[:levels], self.ranges[:levels], strict=True):
            low, step = limits.to(device, non_blocking=True)
            features.append(codes.to(device, non_blocking=True).float().mul_(step).add_(low))
        return Embedding(tuple(features), self.extent)

    def to_bytes(self) -> bytes:
        tensors = {'extent': torch.tensor(self.extent)}
        for level, (codes, limits) in enumerate(zip(self.codes, self.ranges, strict=True)):
            tensors |= {f'codes{level}': codes.cpu(), f'ranges{level}': limits.cpu()}
        compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
        return compressor.compress(safetensors.torch.save(tensors))

    @classmethod
    def from_bytes(cls, data: bytes) -> 'PackedEmbedding':
        tensors = safetensors.torch.load(zstandard.decompress(data))
        levels = range(len(tensors) // 2)
        height, width = tensors['extent'].tolist()
        return cls(
            [tensors[f'codes{level}'] for level in levels],
            [tensors[f'ranges{level}'] for level in levels],
            (height, width),
        )


class EmbeddingCache:
    """Embeddings by key, shared between runs and between jobs.

    Nothing is evicted: every pass reads all entries in turn, so evicting old ones
    would miss every time. Entries past the budget are recomputed.

    Args:
        folder: By default ``$MMSEG_SEE_CACHE``, or the user's cache folder.
        max_gb: Budget for the whole folder; 0 stores nothing.
    """

    def __init__(self, folder: PathLike | None = None, max_gb: float = 40) -> None:
        self.folder = cache_folder(folder)
        self.max_bytes = int(max_gb * 2**30)
        self._told_of_skipping = False

    def get(self, model: str, key: str) -> PackedEmbedding | None:
        """None for an entry that is absent, unreadable or fails its checksum."""
        try:
            return PackedEmbedding.from_bytes(self._path(model, key).read_bytes())
        except (OSError, zstandard.ZstdError):
            return None

    def put(self, model: str, key: str, embedding: PackedEmbedding, name: str = '') -> None:
        """Store it if there is room. ``name`` describes the model in listings."""
        data = embedding.to_bytes()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if self.used_bytes + len(data) > self.max_bytes:
                raise OSError(f'its budget of {self.max_bytes / 2**30:g} GB is used up')
            if shutil.disk_usage(self.folder).free < KEEP_FREE:
                raise OSError('the disk is nearly full')
            write_atomically(self._path(model, key), data)
            self.used_bytes += len(data)
            if not (note := self.folder / model / NAME_FILE).exists():
                write_atomically(note, name)
        except OSError as error:
            if not self._told_of_skipping and self.max_bytes:
                logger.warning(
                    f'The cache {self.folder} takes no more embeddings ({error}); '
                    'the rest are recomputed when needed.'
                )
            self._told_of_skipping = True

    @cached_property
    def used_bytes(self) -> int:
        return sum(stat.st_size for _, stat in entries(self.folder))

    def recount(self) -> None:
        """Take in what other jobs have written or pruned."""
        vars(self).pop('used_bytes', None)

    def _path(self, model: str, key: str) -> Path:
        return self.folder / model / f'{key}{SUFFIX}'
