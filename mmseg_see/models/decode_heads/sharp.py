"""A light head for plain ViTs: the patches say what is where, and the pixels draw its outline."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.registry import MODELS
from torch import Tensor, nn

from ...utils import hardware
from ...utils.logits import class_logits, object_log_odds
from ..layers import resize_to
from .defaults import with_defaults

GAIN = 4.0  # a short run could not grow the last layers enough to be sure of anything
WINDOW = 9  # cells of 4 pixels, so it reaches past a patch on either side


@MODELS.register_module()
class SharpHead(BaseDecodeHead):
    """Predicts at the input's own resolution.

    Args:
        in_channels: Of the ViT's levels, and last the image's 3, as ``TimmBackbone`` returns
            them ``with_image``.
        channels: Width at the patches' resolution. It falls to a quarter at stride 4, and to
            an eighth at stride 2.
        **kwargs: As for any MMSeg head. By default there is one object class, in one channel.
    """

    def __init__(self, in_channels: Sequence[int], channels: int = 128, **kwargs: Any) -> None:
        is_binary = kwargs.get('num_classes', 2) == 2
        loss = {'type': 'CrossEntropyLoss', 'use_sigmoid': is_binary, 'avg_non_ignore': True}
        super().__init__(
            list(in_channels),
            channels,
            in_index=list(range(len(in_channels))),
            input_transform='multiple_select',
            **with_defaults({'loss_decode': loss} | kwargs),
        )
        *levels, colours = in_channels
        middle, fine = channels // 4, channels // 8

        def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> ConvModule:
            return ConvModule(inputs, outputs, kernel, stride, kernel // 2, norm_cfg=self.norm_cfg)

        self.patches = nn.Sequential(conv(sum(levels), channels, 1), conv(channels, channels))
        self.split_patches = nn.Sequential(nn.Conv2d(channels, 4 * middle, 1), nn.PixelShuffle(2))
        self.pixels_at_2 = conv(colours, fine, stride=2)
        self.pixels_at_4 = conv(fine, middle, stride=2)
        self.merge_at_4 = nn.Sequential(conv(2 * middle, middle), conv(middle, fine))
        self.merge_at_2 = conv(2 * fine, fine)
        self.refine = nn.Sequential(nn.Conv2d(fine, 4 * self.out_channels, 1), nn.PixelShuffle(2))

        self.trust_colours = nn.Conv2d(middle, 1, 1)

    def init_weights(self) -> None:
        super().init_weights()
        for parameter in (*self.refine.parameters(), *self.trust_colours.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        *levels, image = self._transform_inputs(inputs)
        levels = [resize_to(_channels_last(x), levels[0].shape[2:]) for x in levels]
        patches = self.patches(torch.cat(levels, 1))
        at_2 = self.pixels_at_2(image)
        at_4 = self.pixels_at_4(at_2)
        at_7 = F.relu(self.split_patches(patches))
        at_4 = self.merge_at_4(_stacked(at_4, at_7))
        at_2 = self.merge_at_2(_stacked(at_2, at_4))
        # The patches' own map is right within a few steps, so the rest learns only to correct it.
        coarse, size = GAIN * self.cls_seg(patches).float(), image.shape[2:]
        output = resize_to(coarse, size) + GAIN * resize_to(self.refine(at_2).float(), size)
        with hardware.autocast('float32', image.device):
            strength = 2 * GAIN * (1 + self.trust_colours(at_7.float()))
            pull = pull_of_colours(image.float(), coarse.detach(), strength)
        if self.out_channels == 1:
            return output + pull
        return torch.cat([output[:, :1] - pull, output[:, 1:]], 1)


def pull_of_colours(image: Tensor, coarse: Tensor, strength: Tensor) -> Tensor:
    """Positive where a pixel's colour is more like the object's nearby than the background's.

    As in a guided filter, the ``coarse`` output's probability is regressed on the colours around
    each pixel. So outlines follow the image's edges before anything has been learnt.
    """
    colours = F.avg_pool2d(image, 4)
    log_odds = object_log_odds(class_logits(resize_to(coarse, colours.shape[2:])))
    on_object = log_odds.sigmoid()[:, None]
    maps = torch.cat([colours, colours * colours, colours * on_object, on_object], 1)
    for kernel, padding in (((WINDOW, 1), (WINDOW // 2, 0)), ((1, WINDOW), (0, WINDOW // 2))):
        maps = F.avg_pool2d(maps, kernel, 1, padding, count_include_pad=False)
    mean, square, product, share = maps.split([3, 3, 3, 1], 1)
    variance = (square - mean * mean).sum(1, keepdim=True)
    slope = resize_to(strength, mean.shape[2:]) * (product - mean * share) / (variance + 0.02)
    offset = (slope * mean).sum(1, keepdim=True)
    slope, offset = (resize_to(x, image.shape[2:]) for x in (slope, offset))
    return (slope * image).sum(1, keepdim=True) - offset


def _stacked(fine: Tensor, coarse: Tensor) -> Tensor:
    coarse = resize_to(_channels_last(coarse), fine.shape[2:])
    return torch.cat([fine, coarse.to(fine.dtype)], 1)


def _channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)
