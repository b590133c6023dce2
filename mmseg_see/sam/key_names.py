"""Translates the hub's weight names to those of ``segment-anything``."""

import re

from torch import Tensor

_MASK_PROMPT = 'prompt_encoder.mask_downscaling'
_RENAMES = (
    (r'^vision_encoder\.layers', 'image_encoder.blocks'),
    (r'^vision_encoder\.patch_embed\.projection', 'image_encoder.patch_embed.proj'),
    (r'^vision_encoder\.pos_embed', 'image_encoder.pos_embed'),
    (r'^vision_encoder\.neck\.conv1', 'image_encoder.neck.0'),
    (r'^vision_encoder\.neck\.layer_norm1', 'image_encoder.neck.1'),
    (r'^vision_encoder\.neck\.conv2', 'image_encoder.neck.2'),
    (r'^vision_encoder\.neck\.layer_norm2', 'image_encoder.neck.3'),
    (r'^prompt_encoder\.mask_embed\.conv1', f'{_MASK_PROMPT}.0'),
    (r'^prompt_encoder\.mask_embed\.layer_norm1', f'{_MASK_PROMPT}.1'),
    (r'^prompt_encoder\.mask_embed\.conv2', f'{_MASK_PROMPT}.3'),
    (r'^prompt_encoder\.mask_embed\.layer_norm2', f'{_MASK_PROMPT}.4'),
    (r'^prompt_encoder\.mask_embed\.conv3', f'{_MASK_PROMPT}.6'),
    (r'^prompt_encoder\.point_embed\.(\d)', r'prompt_encoder.point_embeddings.\1'),
    (
        r'^(shared_image_embedding|prompt_encoder\.shared_embedding)\..*',
        'prompt_encoder.pe_layer.positional_encoding_gaussian_matrix',
    ),
    (r'^((image_encoder|mask_decoder).*)\.layer_norm(\d|_final)', r'\1.norm\3'),
    (r'^mask_decoder\.upscale_conv1', 'mask_decoder.output_upscaling.0'),
    (r'^mask_decoder\.upscale_layer_norm', 'mask_decoder.output_upscaling.1'),
    (r'^mask_decoder\.upscale_conv2', 'mask_decoder.output_upscaling.3'),
    (r'^(mask_decoder.*)\.o_proj', r'\1.out_proj'),
    (r'^(mask_decoder.*\.mlp)\.proj_in', r'\1.lin1'),
    (r'^(mask_decoder.*\.mlp)\.proj_out', r'\1.lin2'),
    (r'^(mask_decoder.*(mlps\.\d|_head))\.layers\.0', r'\1.layers.1'),
    (r'^(mask_decoder.*)\.proj_in', r'\1.layers.0'),
    (r'^(mask_decoder.*)\.proj_out', r'\1.layers.2'),
)


def to_meta_names(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """SAM 2's image encoder keeps its names: it is loaded by transformers."""
    if not any(name.startswith('vision_encoder.') for name in state):
        return state
    renamed = {}
    for name, tensor in state.items():
        for pattern, replacement in _RENAMES:
            name = re.sub(pattern, replacement, name)
        renamed[name] = tensor
    # SAM 2 holds its four kinds of point in one table.
    for kind, row in enumerate(renamed.pop('prompt_encoder.point_embed.weight', ())):
        renamed[f'prompt_encoder.point_embeddings.{kind}.weight'] = row[None]
    return renamed


def part_of(state: dict[str, Tensor], part: str) -> dict[str, Tensor]:
    prefix = f'{part}.'
    return {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}
