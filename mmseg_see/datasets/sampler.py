"""Batches for semi-supervised training."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from mmengine.dataset import DefaultSampler
from mmseg.registry import DATA_SAMPLERS
from torch.utils.data import BatchSampler

from ..annotations import Supervision
from ..utils.errors import InputError


@DATA_SAMPLERS.register_module()
class LabelledInEveryBatchSampler(BatchSampler):
    """A batch sampler that gives annotated images a fixed share of every batch.

    An epoch shows each unlabelled image once; the annotated ones cycle. While
    ``labelled_only`` is set, as during the burn-in, they fill the batch.

    Args:
        sampler: A ``DefaultSampler``; it supplies seed, epoch and rank.
        share: The least share of annotated images. If the data set has more, or has
            only one kind, batches follow the data set.
        held_out: The names of images that are in no batch, to check the model on.
    """

    sampler: DefaultSampler

    def __init__(
        self,
        sampler: DefaultSampler,
        batch_size: int,
        share: float = 1 / 3,
        held_out: Sequence[str] = (),
    ) -> None:
        if not isinstance(sampler, DefaultSampler):
            raise InputError('LabelledInEveryBatchSampler needs a DefaultSampler.')
        super().__init__(sampler, batch_size, drop_last=False)
        dataset: Any = sampler.dataset
        used = np.flatnonzero([sample.name not in held_out for sample in dataset.samples])
        is_labelled = np.array([s.supervision is not Supervision.NONE for s in dataset.samples])[
            used
        ]
        self.labelled, self.unlabelled = used[is_labelled], used[~is_labelled]
        self.quota = max(1, round(batch_size * max(share, is_labelled.mean())))
        if len(self.unlabelled):
            self.quota = min(self.quota, max(1, batch_size - 1))
        self.labelled_only = False

    def __len__(self) -> int:
        free = self.batch_size - self.quota
        images, places = (
            (len(self.unlabelled), free)
            if free
            else (len(self.labelled) + len(self.unlabelled), self.batch_size)
        )
        return -(-images // (places * self.sampler.world_size))

    def __iter__(self) -> Iterator[list[int]]:
        rng = np.random.default_rng([self.sampler.seed, self.sampler.epoch])
        batches = len(self) * self.sampler.world_size

        def deal(indices: np.ndarray, each: int) -> np.ndarray:
            rounds = -(-batches * each // max(1, len(indices)))
            shuffled = [rng.permutation(indices) for _ in range(rounds)]
            return np.concatenate([indices[:0], *shuffled])[: batches * each].reshape(batches, each)

        quota = self.batch_size if self.labelled_only else self.quota
        if self.batch_size == 1 and not self.labelled_only:
            table = deal(np.concatenate([self.labelled, self.unlabelled]), 1)
        else:
            table = np.hstack(
                [deal(self.labelled, quota), deal(self.unlabelled, self.batch_size - quota)]
            )
        yield from table[self.sampler.rank :: self.sampler.world_size].tolist()
