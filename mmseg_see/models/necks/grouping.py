"""Feature grouping (Eq. 9-12) and its gated Runge-Kutta aggregation (Eq. 13)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...utils import hardware
from ...utils.errors import InputError


class FeatureGrouping(nn.Module):
    """Phi_N: lets N prototypes compete for the pixels, then paints them back.

    Args:
        channels: C.
        groups: N.
        iterations: T.
        slot_attention: Add slot attention's residual MLP after each update.
    """

    def __init__(
        self, channels: int, groups: int, iterations: int, slot_attention: bool = False
    ) -> None:
        super().__init__()
        if channels % groups:
            raise InputError(f'{groups} groups do not divide {channels} channels.')
        self.iterations = iterations
        self.prototypes = nn.Parameter(torch.randn(groups, channels))
        # A projection of each pixel's distances to the borders, so any size works.
        self.position = nn.Linear(4, channels)
        self.norm_features = nn.LayerNorm(channels)
        self.norm_prototypes = nn.LayerNorm(channels)
        self.query = nn.Linear(channels, channels, bias=False)
        self.key = nn.Linear(channels, channels, bias=False)
        self.value = nn.Linear(channels, channels, bias=False)
        self.gru = nn.GRUCell(channels, channels)
        self.refine = None
        if slot_attention:
            self.refine = nn.Sequential(
                nn.LayerNorm(channels),
                nn.Linear(channels, 2 * channels),
                nn.ReLU(),
                nn.Linear(2 * channels, channels),
            )
        self.reduce = nn.Linear(channels, channels // groups)
        self.assign = nn.Softmax(dim=2)  # a module, so that a hook can read the groups

    def forward(self, x: Tensor) -> Tensor:
        """(B, C, H, W) -> the same shape."""
        batch, channels, height, width = x.shape
        position = self.position(_border_distances(height, width, x))
        pixels = self.norm_features(x.flatten(2).transpose(1, 2) + position)
        key, value = self.key(pixels), self.value(pixels)
        prototypes = self.prototypes.expand(batch, -1, -1)
        for _ in range(self.iterations):
            query = self.query(self.norm_prototypes(prototypes))
            assignment = self.assign((key @ query.transpose(1, 2)).float() / channels**0.5)
            # Eq. 11 as printed sums over prototypes, which is 1; pixels are meant.
            share = assignment / (assignment.sum(1, keepdim=True) + 1e-8)
            update = share.transpose(1, 2) @ value
            with hardware.autocast('float32', x.device):
                states = self.gru(update.flatten(0, 1).float(), prototypes.flatten(0, 1))
            prototypes = states.view_as(prototypes)
            if self.refine is not None:
                prototypes = prototypes + self.refine(prototypes)
        painted = self.reduce(prototypes[:, None] + position[:, None])  # (B, HW, N, C/N)
        return painted.reshape(batch, height, width, channels).permute(0, 3, 1, 2)


def _border_distances(height: int, width: int, like: Tensor) -> Tensor:
    """(H * W, 4)."""
    y, x = ((torch.arange(n, device=like.device) + 0.5) / n for n in (height, width))
    grid = torch.stack(torch.meshgrid(y, x, indexing='ij'), dim=2).flatten(0, 1)
    return torch.cat([grid, 1 - grid], dim=1)


class HybridGrouping(nn.Module):
    """Eq. 13 for two granularities; one is a plain residual, three are RK3.

    Each step groups the features plus the step before. A per-pixel gate then shares
    the update out among the steps; for two, that is the paper's sigmoid.
    """

    def __init__(
        self,
        channels: int,
        groups: Sequence[int],
        iterations: int,
        gated: bool,
        slot_attention: bool,
    ) -> None:
        super().__init__()
        self.steps = nn.ModuleList(
            FeatureGrouping(channels, count, iterations, slot_attention) for count in groups
        )
        self.gate = None
        if gated and len(groups) > 1:
            self.gate = nn.Conv2d(channels * len(groups), len(groups) - 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        slopes: list[Tensor] = []
        for step in self.steps:
            slopes.append(step(x + slopes[-1] if slopes else x))
        if self.gate is None:
            return x + sum(slopes) / len(slopes)
        logits = self.gate(torch.cat(slopes, dim=1))
        shares = torch.cat([logits, torch.zeros_like(logits[:, :1])], dim=1).softmax(1)
        return x + sum(shares[:, i : i + 1] * slope for i, slope in enumerate(slopes))
