"""One reading of every head's output.

A head has one channel, or one per class. Both become *class logits* (N, K, H, W): the
logit of each of the K object classes over the background's.
"""

from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor


def class_logits(output: Tensor) -> Tensor:
    return output if output.shape[1] == 1 else output[:, 1:] - output[:, :1]


def object_log_odds(logits: Tensor) -> Tensor:
    """(N, H, W), whose sigmoid is the probability of any object."""
    if logits.shape[1] == 1:  # a view, whose gradient needs no copy
        return logits.squeeze(1)
    return reduce(lambda a, b: a + F.softplus(b - a), logits.unbind(1))


def class_probabilities(logits: Tensor) -> Tensor:
    """(N, K, H, W); the background has the rest."""
    if logits.shape[1] == 1:  # the same, in one pass
        return logits.sigmoid()
    return torch.exp(logits - F.softplus(object_log_odds(logits))[:, None])


def object_probability(seg_logits: Tensor) -> Tensor:
    """(H, W) from a prediction's ``seg_logits``.

    With one channel, MMSeg has already applied the sigmoid.
    """
    return seg_logits[0] if len(seg_logits) == 1 else 1 - seg_logits.float().softmax(0)[0]
