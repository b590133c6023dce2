"""The HGFG neck (Fig. 6): R-Net, feature grouping, and top-down joint attention."""

from collections.abc import Sequence

import torch
from mmcv.cnn import ConvModule
from mmengine.model import BaseModule
from mmseg.registry import MODELS
from torch import Tensor, nn

from ...utils.errors import InputError
from ..layers import BATCH_NORM, ChannelAttention, Config, init_by_fan_in, resize_to
from .grouping import HybridGrouping
from .rnet import RNet


class JointAttention(nn.Module):
    """JA of Eq. 14: merge two levels, then weigh channels and places."""

    def __init__(self, channels: int, norm_cfg: Config) -> None:
        super().__init__()
        self.merge = ConvModule(2 * channels, channels, 3, padding=1, norm_cfg=norm_cfg)
        self.channel = ChannelAttention(channels)
        self.spatial = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        both = torch.cat([fine, resize_to(coarse, fine.shape[2:])], dim=1)
        x = self.channel(self.merge(both))
        summary = torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], dim=1)
        return x * self.spatial(summary).sigmoid()


@MODELS.register_module()
class HGFGNeck(BaseModule):
    """Hybrid-granularity feature grouping. Returns one map per backbone stage.

    Args:
        in_channels: Of the backbone's stages, fine to coarse.
        channels: Of every output.
        stages: Indices of the stages that are grouped; () leaves grouping out.
        groups: Prototypes per granularity. Their number is the Runge-Kutta order.
        iterations: T of Eq. 12.
        gated: Learn Eq. 13's alpha; otherwise the granularities are averaged.
        slot_attention: Group with plain slot attention.
        reaches: Kernel size and dilation of each R-Net branch.
        scales: Resize each stage by this factor once it is reduced, which makes a
            pyramid of a plain ViT's maps.
        append_raw: Add the backbone's last stage as one more output, for the ASPP of
            ``ReverseAttentionHead``.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: int = 64,
        stages: Sequence[int] = (-1,),
        groups: Sequence[int] = (2, 4),
        iterations: int = 3,
        gated: bool = True,
        slot_attention: bool = False,
        reaches: Sequence[int] = (3, 5, 7),
        scales: Sequence[float] | None = None,
        append_raw: bool = False,
        norm_cfg: Config = BATCH_NORM,
        init_cfg: Config | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.in_channels = list(in_channels)
        self.scales = scales or [1] * len(in_channels)
        self.append_raw = append_raw
        self.reduce = nn.ModuleList(RNet(c, channels, reaches, norm_cfg) for c in in_channels)
        grouped = {range(len(in_channels))[stage] for stage in stages}
        self.group = nn.ModuleList(
            HybridGrouping(channels, groups, iterations, gated, slot_attention)
            if stage in grouped
            else nn.Identity()
            for stage in range(len(in_channels))
        )
        finer = in_channels[:-1]
        self.attend = nn.ModuleList(JointAttention(channels, norm_cfg) for _ in finer)
        self.fuse = nn.ModuleList(
            ConvModule(2 * channels, channels, 1, norm_cfg=norm_cfg) for _ in finer
        )
        init_by_fan_in(self)

    def forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        if (found := [x.shape[1] for x in inputs]) != self.in_channels:
            raise InputError(
                f"The neck's in_channels is {self.in_channels}, but the backbone gives {found}."
            )
        levels = []
        for x, reduce, group, scale in zip(
            inputs, self.reduce, self.group, self.scales, strict=True
        ):
            size = [max(1, round(int(length) * scale)) for length in x.shape[2:]]
            levels.append(group(resize_to(reduce(x), size)))
        top_down = levels[-1]
        outputs = [top_down]
        for stage in reversed(range(len(levels) - 1)):
            top_down = self.attend[stage](levels[stage], top_down)  # Eq. 14
            both = torch.cat([levels[stage], top_down], dim=1)
            outputs.insert(0, self.fuse[stage](both))  # Eq. 15
        return (*outputs, inputs[-1]) if self.append_raw else tuple(outputs)
