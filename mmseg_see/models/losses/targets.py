"""A batch's supervision in one form, whatever kind each image has."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from mmseg.utils import SampleList
from torch import Tensor

from ...annotations import UNLABELLED
from ...pseudo_labels.store import FULL_VOTE
from ...pseudo_labels.uncertainty import pixel_weights


class Targets(NamedTuple):
    """Slot 0 holds each image's annotation, the others its accepted pseudo-labels."""

    labels: Tensor  # (N, slots, object classes, H, W) in 0..1; the background has the rest
    weights: Tensor  # (N, slots, H, W); 0 where nothing is known, and in empty slots
    is_complete: Tensor  # (N,): the annotation is a full mask

    @classmethod
    def gather(
        cls,
        samples: SampleList,
        num_classes: int = 2,
        weigh_pixels: bool = True,
        harden: bool = False,
    ) -> 'Targets':
        given = torch.stack([sample.gt_sem_seg.data for sample in samples])
        codes = _stack(samples, 'pseudo_labels', given, UNLABELLED)
        shares = torch.arange(FULL_VOTE + 1, device=given.device) / FULL_VOTE
        weights = pixel_weights(shares) if weigh_pixels else torch.ones_like(shares)
        values = (shares >= 0.5).float() if harden else shares
        share_of, weight_of = (F.pad(x, (0, 1)) for x in (values, weights))

        categories = torch.arange(1, num_classes, device=given.device)[:, None, None]
        pseudo = share_of.take(codes)[:, :, None]
        if num_classes > 2:
            pseudo = pseudo * (
                _stack(samples, 'pseudo_classes', given, 1)[:, :, None] == categories
            )
        # Data sets other than ours hold full masks.
        is_complete = [sample.get('has_mask', True) for sample in samples]
        return cls(
            torch.cat([(given[:, :, None] == categories).float(), pseudo], dim=1),
            torch.cat([(given != UNLABELLED).float(), weight_of.take(codes)], dim=1),
            torch.tensor(is_complete).to(given.device, non_blocking=True),
        )


def _stack(samples: SampleList, field: str, like: Tensor, fill: int) -> Tensor:
    """(N, slots, H, W) of a field that has one map per pseudo-label, or is absent."""
    slots = max((len(s.pseudo_labels.data) for s in samples if 'pseudo_labels' in s), default=0)
    stacked = like.new_full((len(samples), slots, *like.shape[2:]), fill)
    for padded, sample in zip(stacked, samples, strict=True):
        if field in sample:  # the data preprocessor pads below and to the right
            maps = sample.get(field).data
            padded[: len(maps), : maps.shape[1], : maps.shape[2]] = maps
    return stacked
