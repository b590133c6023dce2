"""Faster equivalents of the layers that SAM spends its time in."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SCORE_BUDGET = 2**23  # elements of an attention matrix built at once


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``F.linear``. On a CPU, large ones in float32 run as 1x1 convolutions.

    Convolutions go to oneDNN, which uses the whole vector unit of any vendor; float32
    matrix products go to MKL, which does so only on Intel's.
    """
    by_mkl = x.device.type == 'cpu' and weight.dtype == torch.float32
    if not by_mkl or torch.jit.is_tracing() or x.numel() < 2**16:
        return F.linear(x, weight, bias)
    image = x.reshape(1, -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
    # The dilation changes nothing, but without it one thread would still get MKL.
    out = F.conv2d(image, weight[:, :, None, None], bias, dilation=2)
    return out.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


class _Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def speed_up_linears(model: nn.Module, dtype: torch.dtype) -> None:
    """Route every linear layer through ``linear``, its weights cast once."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = _Linear
            module.to(dtype)


def attention(
    query: Tensor, key: Tensor, value: Tensor, heads: int, visible: Tensor | None = None
) -> Tensor:
    """Over (batch, tokens, channels). ``visible`` (batch, keys) is false for padding."""
    query, key, value = (x.unflatten(2, (heads, -1)).transpose(1, 2) for x in (query, key, value))
    if query.device.type == 'cpu' and query.dtype == torch.bfloat16:
        # Here the fused kernel would compute in float32, at under half the speed.
        return _attention_by_products(query, key, value, visible)
    mask = None if visible is None else visible[:, None, None]
    return F.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2).flatten(2)


def _attention_by_products(
    query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None
) -> Tensor:
    """Keys run down the scores, since a softmax along a few keys is slow."""
    key, value = key * key.shape[-1] ** -0.5, value.transpose(2, 3)
    answers = []
    for some in query.split(max(1, SCORE_BUDGET // key[..., 0].numel()), dim=2):
        scores = key @ some.transpose(2, 3)
        if visible is not None and not visible.all():
            scores.masked_fill_(~visible[:, None, :, None], -torch.inf)
        answers.append((value @ scores.softmax(2)).flatten(1, 2).transpose(1, 2))
    return torch.cat(answers, dim=1)
