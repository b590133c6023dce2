"""The losses of Eq. 17 and 19."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from torch import Tensor, nn

from ...utils import hardware
from ...utils.logits import class_logits, class_probabilities, object_log_odds
from ..layers import resize_to
from .targets import Targets


@MODELS.register_module()
class SEELoss(nn.Module):
    """Partial cross-entropy on sparse marks; cross-entropy plus IoU on masks and pseudo-labels.

    Each term is a mean over the images that have it, and the IoU a mean over the object classes.
    Of several outputs, the finest has weight 1 and each coarser one half the next.

    Args:
        pseudo_weight: Of the mean over an image's accepted labels. The paper sums
            over its three.
        sparse_weight: Of the partial cross-entropy.
        weigh_pixels: Weigh a pseudo-label's pixels by their certainty (Eq. 8).
        harden: Learn a pseudo-label's majority, not its share of the vote.
        false_alarm_weight: Of the log of the area predicted for a class that a label lacks. The
            IoU is 0 there however small that area is, so it would leave stray specks alone.
        even_out_empty: Count an image without an object as one of its batch. Otherwise, as
            the only full mask there, it weighs as much as all the other images together.
    """

    takes_levels = True

    def __init__(
        self,
        pseudo_weight: float = 1.0,
        sparse_weight: float = 1.0,
        weigh_pixels: bool = True,
        false_alarm_weight: float = 0.0,
        harden: bool = False,
        even_out_empty: bool = False,
    ) -> None:
        super().__init__()
        self.pseudo_weight = pseudo_weight
        self.sparse_weight = sparse_weight
        self.weigh_pixels, self.harden = weigh_pixels, harden
        self.false_alarm_weight, self.even_out_empty = false_alarm_weight, even_out_empty

    def forward(
        self, outputs: Sequence[Tensor], targets: Targets, align_corners: bool = False
    ) -> dict[str, Tensor]:
        """``outputs`` are a head's (N, channels, h, w), coarse to fine."""
        size = targets.weights.shape[2:]
        with hardware.autocast('float32', targets.labels.device):
            levels = [resize_to(class_logits(x.float()), size, align_corners) for x in outputs]
            logits = torch.stack(levels, dim=2).flatten(3)
            weights = targets.weights.flatten(2)
            labels = targets.labels.flatten(3).transpose(1, 2)
            entropy, iou = weighted_sums(logits, labels, weights, self.false_alarm_weight)
            level_weights = 0.5 ** torch.arange(len(outputs), device=logits.device).flip(0)
            entropy, iou = entropy @ level_weights, iou @ level_weights  # (N, slots)

        mass = weights.sum(2)
        entropy = entropy / mass.clamp(min=1e-6)
        dense, complete, filled = entropy + iou, targets.is_complete, mass > 0
        pseudo = _mean_where(dense[:, 1:], filled[:, 1:], dim=1)
        on_masks = dense[:, 0]
        if self.even_out_empty:
            has_object = targets.labels[:, 0].flatten(1).any(1)
            on_masks = torch.where(has_object, on_masks, on_masks * complete.float().mean())
        return {
            'loss_sparse': self.sparse_weight
            * _mean_where(entropy[:, 0], filled[:, 0] & ~complete),
            'loss_mask': _mean_where(on_masks, complete),
            'loss_pseudo': self.pseudo_weight * _mean_where(pseudo, filled[:, 1:].any(1)),
        }


def weighted_sums(
    logits: Tensor, labels: Tensor, weights: Tensor, false_alarm_weight: float = 0.0
) -> tuple[Tensor, Tensor]:
    """Summed cross-entropy and soft IoU loss of every output against every label.

    Both are linear in the label, so all pairs come from three matrix products.

    Args:
        logits: (N, object classes, outputs, pixels), over the background's.
        labels: (N, object classes, slots, pixels).
        weights: (N, slots, pixels).
        false_alarm_weight: As ``SEELoss`` takes it; the term is added to the IoU loss.

    Returns:
        Two of (N, slots, outputs).
    """
    on_class = weights[:, None] * labels
    log_total = F.softplus(object_log_odds(logits))  # softmax's denominator
    # The logits stay on the left, or their gradient would come back transposed, and slowly.
    entropy = log_total @ weights.mT - (logits @ on_class.mT).sum(1)
    both = torch.cat([on_class, weights[:, None].expand_as(on_class)], 2)
    shared, predicted = (class_probabilities(logits) @ both.mT).chunk(2, 3)
    area = on_class.sum(3)[:, :, None]
    iou_loss = 1 - (shared + 1) / (predicted + area - shared + 1)
    false_alarm = (area < 1) * predicted.log1p()
    return entropy.mT, (iou_loss + false_alarm_weight * false_alarm).mean(1).mT


def _mean_where(values: Tensor, chosen: Tensor, dim: int = 0) -> Tensor:
    """0 if nothing is chosen, yet still in the graph, so that ranks stay in step."""
    return (values * chosen).sum(dim) / chosen.sum(dim).clamp(min=1)
