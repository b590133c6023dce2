"""The mask decoder of SAM and SAM 2, which differ by one token and two skips.

It computes what the stock decoders do, with image tokens kept channels-last from
the embedding to the mask, so that every large step is one matrix product.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from segment_anything.modeling import MaskDecoder, TwoWayTransformer
from segment_anything.modeling.transformer import Attention
from torch import Tensor, nn

from .key_names import part_of
from .layers import attention, linear


class BatchMaskDecoder(nn.Module):
    image_positions: Tensor
    output_tokens: Tensor

    def __init__(self, state: dict[str, Tensor], image_positions: Tensor) -> None:
        super().__init__()
        state = part_of(state, 'mask_decoder')
        self.stock = MaskDecoder(
            transformer_dim=256, transformer=TwoWayTransformer(2, 256, 8, 2048)
        )
        self.stock.load_state_dict({k: state[k] for k in self.stock.state_dict()})
        self.stock.iou_prediction_head.sigmoid_output = 'conv_s0.weight' in state
        names = ('iou_token.weight', 'mask_tokens.weight', 'obj_score_token.weight')
        tokens = torch.cat([state[name] for name in names if name in state])
        self.register_buffer('output_tokens', tokens)
        self.register_buffer('image_positions', image_positions)
        self._projected_positions: dict[nn.Module, Tensor] = {}

    def forward(
        self, image: Tensor, skips: Sequence[Tensor], sparse: Tensor, present: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Logits (N, 4, 4g, 4g) and scores (N, 4).

        Args:
            image: (N, g * g, 256), the dense prompt already added.
            skips: SAM 2's (N, 2g, 2g, 64) and (N, 4g, 4g, 32); none for SAM.
            sparse: (N, T, 256) prompt tokens.
            present: (N, T), false for tokens that only pad the batch.
        """
        # As in SAM's two-way transformer, the tokens are queries and the image is keys.
        query_pe = torch.cat([self.output_tokens.expand(len(image), -1, -1), sparse], 1)
        visible = F.pad(present, (len(self.output_tokens), 0), value=True)
        transformer = self.stock.transformer
        queries, keys = query_pe, image
        for layer in transformer.layers:
            # Self attention
            attn, skip_pe = layer.self_attn, layer.skip_first_layer_pe
            q = queries if skip_pe else queries + query_pe
            attn_out = _attend(attn, attn.q_proj(q), attn.k_proj(q), attn.v_proj(queries), visible)
            queries = layer.norm1(attn_out if skip_pe else queries + attn_out)

            # Tokens attend to the image; then the MLP
            attn = layer.cross_attn_token_to_image
            queries = layer.norm2(queries + self._token_to_image(attn, queries + query_pe, keys))
            queries = layer.norm3(queries + layer.mlp(queries))

            # The image attends to the tokens
            attn = layer.cross_attn_image_to_token
            q, k = self._project_with_pe(attn.q_proj, keys), attn.k_proj(queries + query_pe)
            attn_out = _attend(attn, q, k, attn.v_proj(queries), visible)
            keys = layer.norm4(attn_out.add_(keys))

        attn = transformer.final_attn_token_to_image
        attn_out = self._token_to_image(attn, queries + query_pe, keys)
        queries = transformer.norm_final_attn(queries + attn_out)
        mlps = enumerate(self.stock.output_hypernetworks_mlps, start=1)
        hyper_in = torch.stack([mlp(queries[:, index]) for index, mlp in mlps], 1)
        iou_pred = self.stock.iou_prediction_head(queries[:, 0])
        return self._predict_masks(keys, skips, hyper_in), iou_pred

    def _project_with_pe(self, layer: nn.Linear, image: Tensor) -> Tensor:
        """``layer(image + positions)``; the positions' share never changes."""
        if layer not in self._projected_positions:
            self._projected_positions[layer] = layer(self.image_positions)
        return linear(image, layer.weight).add_(self._projected_positions[layer])

    def _token_to_image(self, layer: Attention, tokens: Tensor, image: Tensor) -> Tensor:
        key = self._project_with_pe(layer.k_proj, image)
        return _attend(layer, layer.q_proj(tokens), key, layer.v_proj(image))

    def _predict_masks(self, image: Tensor, skips: Sequence[Tensor], hyper_in: Tensor) -> Tensor:
        """Upscale twice and apply each mask's kernel, from ``hyper_in`` (N, 4, 32).

        A 2x2 transposed convolution is a linear layer to four sub-pixels. These
        stay beside their token until only the four mask channels are left to move.
        """
        first, norm, _, second, _ = self.stock.output_upscaling
        count, side = len(image), round(image.shape[1] ** 0.5)
        x = _to_subpixels(image, first).view(count, side, side, 2, 2, -1)
        if skips:
            x += skips[0].view(count, side, 2, side, 2, -1).transpose(2, 3)
        x = F.gelu(F.layer_norm(x, x.shape[-1:], norm.weight, norm.bias, norm.eps))
        x = _to_subpixels(x, second).view(count, side, side, 2, 2, 2, 2, -1)
        if skips:
            skip = skips[1].view(count, side, 2, 2, side, 2, 2, -1)
            x += skip.permute(0, 1, 4, 2, 5, 3, 6, 7)
        logits = hyper_in @ F.gelu(x).flatten(1, -2).transpose(1, 2)
        logits = logits.view(count, -1, side, side, 2, 2, 2, 2)
        return logits.permute(0, 1, 2, 4, 6, 3, 5, 7).reshape(count, 4, 4 * side, -1)


def _to_subpixels(x: Tensor, layer: nn.ConvTranspose2d) -> Tensor:
    assert layer.bias is not None
    return linear(x, layer.weight.permute(2, 3, 1, 0).flatten(0, 2), layer.bias.repeat(4))


def _attend(
    layer: Attention, query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None = None
) -> Tensor:
    return layer.out_proj(attention(query, key, value, layer.num_heads, visible))
