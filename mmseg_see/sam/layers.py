"""Faster equivalents of the layers that SAM spends its time in."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``F.linear``. On a CPU, large ones run as 1x1 convolutions.

    Convolutions go to oneDNN, which uses the whole vector unit of any vendor; float32
    matrix products go to MKL, which does so only on Intel's.
    """
    if x.device.type != 'cpu' or x.numel() < 2**16:
        return F.linear(x, weight, bias)
    image = x.reshape(1, -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
    out = F.conv2d(image, weight[:, :, None, None], bias)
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


def attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Attention over (batch, tokens, heads, channels), heads merged in the result."""
    query, key, value = (x.transpose(1, 2) for x in (query, key, value))
    return F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
