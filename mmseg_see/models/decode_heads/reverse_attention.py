"""The decoder of Eq. 16: a coarse map from ASPP, refined level by level."""

from collections.abc import Sequence
from typing import Any

import torch
from mmcv.cnn import ConvModule
from mmseg.models.decode_heads.aspp_head import ASPPModule
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.registry import MODELS
from mmseg.utils import SampleList
from torch import Tensor, nn

from ...utils.logits import class_logits, object_log_odds
from ..layers import ChannelAttention, Config, init_by_fan_in, resize_to
from ..losses.targets import Targets
from .defaults import with_defaults


class ASPP(nn.Module):
    """DeepLab's, except that the image-level branch has no norm: one image a batch
    would leave it a single value to normalise."""

    def __init__(
        self, in_channels: int, channels: int, dilations: Sequence[int], norm_cfg: Config
    ) -> None:
        super().__init__()
        relu = {'type': 'ReLU'}
        self.branches = ASPPModule(dilations, in_channels, channels, None, norm_cfg, relu)
        self.image_level = ConvModule(in_channels, channels, 1)
        self.merge = ConvModule(channels * (len(dilations) + 1), channels, 1, norm_cfg=norm_cfg)

    def forward(self, x: Tensor) -> Tensor:
        branches = self.branches(x)
        overall = self.image_level(x.mean((2, 3), keepdim=True)).expand_as(branches[0])
        return self.merge(torch.cat([*branches, overall], dim=1))


class RCAB(nn.Module):
    """Residual channel attention block."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(channels, channels, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels, channels, 3, padding=1),
            ChannelAttention(channels),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class ReverseAttention(nn.Module):
    """Looks outside and inside the previous prediction.

    Eq. 16 taken literally erases the features under the object, so each branch keeps
    a skip, and a forward branch runs beside the reverse one.
    """

    def __init__(self, channels: int, out_channels: int, norm_cfg: Config) -> None:
        super().__init__()
        self.outside = RCAB(channels)
        self.inside = RCAB(channels)
        self.fuse = ConvModule(2 * channels, channels, 1, norm_cfg=norm_cfg)
        self.classify = nn.Conv2d(channels, out_channels, 3, padding=1)

    def forward(self, x: Tensor, previous: Tensor) -> Tensor:
        previous = resize_to(previous, x.shape[2:])
        on_object = object_log_odds(class_logits(previous)).sigmoid()[:, None].to(x.dtype)
        branches = [self.outside(x * (2 - on_object)), self.inside(x * (1 + on_object))]
        return previous + self.classify(self.fuse(torch.cat(branches, dim=1)))


@MODELS.register_module()
class ReverseAttentionHead(BaseDecodeHead):
    """Predicts one map per level and one more from ASPP, coarse to fine.

    Args:
        in_channels: Of the levels, fine to coarse, and last of the map that ASPP reads.
        channels: Width of the decoder; other inputs are projected to it.
        in_index: Where those are among the inputs; by default, in that order.
        dilations: Of ASPP.
        **kwargs: As for any MMSeg head. By default there is one object class, in one channel.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: int = 64,
        in_index: Sequence[int] | None = None,
        dilations: Sequence[int] = (1, 6, 12, 18),
        **kwargs: Any,
    ) -> None:
        super().__init__(
            list(in_channels),
            channels,
            in_index=list(range(len(in_channels)) if in_index is None else in_index),
            input_transform='multiple_select',
            **with_defaults({'loss_decode': {'type': 'SEELoss'}} | kwargs),
        )
        *levels, deepest = in_channels
        self.aspp = ASPP(deepest, channels, dilations, self.norm_cfg)
        self.project = nn.ModuleList(
            nn.Identity() if c == channels else ConvModule(c, channels, 1, norm_cfg=self.norm_cfg)
            for c in levels
        )
        self.refine = nn.ModuleList(
            ReverseAttention(channels, self.out_channels, self.norm_cfg) for _ in levels
        )
        init_by_fan_in(self)

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        """The finest logits, as every MMSeg head returns."""
        return self.forward_levels(inputs)[-1]

    def forward_levels(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        *levels, deepest = self._transform_inputs(inputs)
        outputs = [self.cls_seg(self.aspp(deepest)).float()]
        for level in reversed(range(len(levels))):
            outputs.append(self.refine[level](self.project[level](levels[level]), outputs[-1]))
        return outputs

    def loss(
        self, inputs: Sequence[Tensor], batch_data_samples: SampleList, train_cfg: Config
    ) -> dict[str, Tensor]:
        """Used in a plain ``EncoderDecoder``; SEE applies its own loss."""
        outputs = self.forward_levels(inputs)
        if not getattr(self.loss_decode, 'takes_levels', False):
            return self.loss_by_feat(outputs[-1], batch_data_samples)
        targets = Targets.gather(batch_data_samples, self.num_classes)
        return self.loss_decode(outputs, targets, self.align_corners)
