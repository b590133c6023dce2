"""SAM 2.1's Hiera image encoders, from transformers."""

import json
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..utils.errors import InputError
from .key_names import part_of
from .layers import attention

try:
    from transformers.models.sam2 import modeling_sam2 as sam2
except ImportError as error:
    raise InputError(
        'SAM 2.1 needs transformers 4.56 and torch 2.2 or newer. Upgrade them, or '
        'use a SAM such as facebook/sam-vit-base.'
    ) from error


class FusedAttention(sam2.Sam2MultiScaleAttention):
    """The stock layer also builds the full attention matrix, and discards it."""

    def forward(self, hidden_states: Tensor, **_: Any) -> Tensor:
        query, key, value = self.qkv(hidden_states).chunk(3, dim=-1)
        query = sam2.do_pool(query, self.query_stride)
        out = attention(
            query.flatten(1, 2), key.flatten(1, 2), value.flatten(1, 2), self.num_attention_heads
        )
        return self.proj(out.reshape(query.shape))


class HieraEncoder(nn.Module):
    def __init__(self, state: dict[str, Tensor], config_file: Path, size: int) -> None:
        super().__init__()
        try:
            settings = json.loads(config_file.read_bytes())['vision_config']
            with torch.device('meta'):
                vision = sam2.Sam2VisionModel(sam2.Sam2VisionConfig(**settings))
            vision.load_state_dict(part_of(state, 'vision_encoder'), assign=True)
        except (ValueError, KeyError, TypeError, RuntimeError) as error:
            raise InputError(
                f'{config_file}: does not describe the weights beside it. Download both '
                'from the same SAM 2.1 model.'
            ) from error
        self.hiera = vision.backbone.requires_grad_(False)
        # A private method: requirements/stack.txt bounds transformers for its sake.
        positions = self.hiera._get_pos_embed((size // 4, size // 4))
        self.register_buffer('positions', positions.contiguous())
        for block in self.hiera.blocks:
            block.attn.__class__ = FusedAttention
        self.to_stride_32, self.to_stride_16, *fine = vision.neck.convs
        self.to_stride_16.bias.data = (
            self.to_stride_16.bias.data + state['no_memory_embedding'].flatten()
        )
        self.to_fine_strides = nn.ModuleList(
            _compose(lateral, part_of(state, f'mask_decoder.conv_{level}'))
            for lateral, level in zip(fine, ('s1', 's0'), strict=True)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        x, stages = self.hiera.patch_embed(images) + self.positions, []
        for index, block in enumerate(self.hiera.blocks):
            x = block(x)
            if index in self.hiera.stage_ends:
                stages.append(x.permute(0, 3, 1, 2))
        coarsest, coarse, *fine = stages[::-1]
        top_down = F.interpolate(self.to_stride_32(coarsest), scale_factor=2.0)
        skips = [conv(x) for conv, x in zip(self.to_fine_strides, fine, strict=True)]
        return [self.to_stride_16(coarse).float() + top_down, *skips]


def _compose(first: nn.Conv2d, second: dict[str, Tensor]) -> nn.Conv2d:
    """Two 1x1 convolutions as one, which skips a 256-channel map at stride 4."""
    matrix = second['weight'].flatten(1)
    both = nn.Conv2d(first.in_channels, len(matrix), 1, device='meta')
    weight = torch.einsum('om,mihw->oihw', matrix, first.weight)
    bias = F.linear(first.state_dict()['bias'], matrix, second['bias'])
    both.load_state_dict({'weight': weight, 'bias': bias}, assign=True)
    return both
