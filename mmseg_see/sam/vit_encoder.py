"""SAM's ViT-B, L and H image encoders, from ``segment-anything``."""

from functools import partial

import torch
import torch.nn.functional as F
from segment_anything.modeling.image_encoder import Attention, ImageEncoderViT, get_rel_pos
from torch import Tensor, nn

from .key_names import part_of

WINDOW = 14
# Elements of attention bias built at once. Stock code builds 200 million per block.
BIAS_BUDGET = {'cpu': 2**22, 'cuda': 2**28}


class ChunkedAttention(Attention):
    """The stock result from the fused kernel, a few heads and rows at a time."""

    def forward(self, x: Tensor) -> Tensor:
        batch, side = x.shape[:2]
        qkv = self.qkv(x).view(batch, side * side, 3, self.num_heads, -1)
        query, key, value = qkv.permute(2, 0, 3, 1, 4).flatten(1, 2)
        grid = query.unflatten(1, (side, side))
        by_row = torch.einsum('nyxc,ykc->nyxk', grid, self.table(side, self.rel_pos_h))
        by_column = torch.einsum('nyxc,xkc->nyxk', grid, self.table(side, self.rel_pos_w))
        by_row, by_column = by_row.flatten(1, 2), by_column.flatten(1, 2)

        tokens = side * side
        budget = BIAS_BUDGET.get(x.device.type, BIAS_BUDGET['cpu'])
        rows = min(tokens, max(1, budget // tokens))
        heads = max(1, budget // (rows * tokens))
        out = torch.empty_like(query)
        for head in range(0, len(query), heads):
            some = slice(head, head + heads)
            for row in range(0, tokens, rows):
                part = (some, slice(row, row + rows))
                bias = by_row[part][..., None] + by_column[part][..., None, :]
                out[part] = F.scaled_dot_product_attention(
                    query[part][None], key[None, some], value[None, some],
                    bias.flatten(2)[None],
                )[0]  # fmt: skip
        out = out.view(batch, self.num_heads, side, side, -1).permute(0, 2, 3, 1, 4)
        return self.proj(out.flatten(3))

    @staticmethod
    def table(side: int, relative_positions: Tensor) -> Tensor:
        return get_rel_pos(side, side, relative_positions)


class ViTEncoder(nn.Module):
    """The architecture is read off the weights, so one class serves all three."""

    def __init__(self, state: dict[str, Tensor], size: int) -> None:
        super().__init__()
        state = part_of(state, 'image_encoder')
        depth = sum(name.endswith('rel_pos_h') for name in state)
        tables = [state[f'blocks.{block}.attn.rel_pos_h'] for block in range(depth)]
        width = state['pos_embed'].shape[-1]
        with torch.device('meta'):
            self.vit = ImageEncoderViT(
                depth=depth,
                embed_dim=width,
                num_heads=width // tables[0].shape[1],
                norm_layer=partial(nn.LayerNorm, eps=1e-6),
                use_rel_pos=True,
                window_size=WINDOW,
                global_attn_indexes=[
                    block for block, t in enumerate(tables) if len(t) != 2 * WINDOW - 1
                ],
            )
        self.vit.pos_embed = nn.Parameter(state['pos_embed'])  # a trained one has its own size
        self.vit.load_state_dict(state, assign=True)
        positions = self.vit.pos_embed.data.permute(0, 3, 1, 2)
        if positions.shape[-1] != size // 16:
            positions = F.interpolate(positions, size // 16, mode='bicubic')
            self.vit.pos_embed.data = positions.permute(0, 2, 3, 1).contiguous()
        for block in self.vit.blocks:
            block.attn.__class__ = ChunkedAttention

    def forward(self, images: Tensor) -> list[Tensor]:
        return [self.vit(images)]
