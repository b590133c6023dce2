"""Turns a batch of prompts into SAM's tokens and dense maps."""

from collections.abc import Sequence

import numpy as np
import torch
from segment_anything.modeling import PromptEncoder
from torch import Tensor, nn

from ..utils.images import Size, resize
from .key_names import part_of
from .types import Prompt

BACKGROUND, FOREGROUND, TOP_LEFT, BOTTOM_RIGHT, NOT_A_POINT, ABSENT = range(6)


class BatchPromptEncoder(nn.Module):
    """Prompts with different numbers of points share a batch, through a mask."""

    def __init__(self, state: dict[str, Tensor], size: int, pad_boxes: bool) -> None:
        super().__init__()
        self.size = size
        self.pad_boxes = pad_boxes
        self.stock = PromptEncoder(256, (size // 16,) * 2, (size, size), 16)
        self.stock.load_state_dict(part_of(state, 'prompt_encoder'))

    def image_positions(self) -> Tensor:
        """(tokens, 256)."""
        return self.stock.get_dense_pe()[0].flatten(1).T.contiguous()

    def sparse(self, prompts: Sequence[Prompt], extents: Sequence[Size]) -> tuple[Tensor, Tensor]:
        """Tokens (N, T, 256), and which of them exist (N, T)."""
        rows = [self._rows(*pair) for pair in zip(prompts, extents, strict=True)]
        table = np.full((len(rows), max(map(len, rows)), 3), ABSENT, np.float32)
        for padded, row in zip(table, rows, strict=True):
            padded[: len(row)] = row
        batch = torch.from_numpy(table).to(self.stock.no_mask_embed.weight.device)
        kinds = batch[..., 2].long()
        layers = [*self.stock.point_embeddings, *[self.stock.not_a_point_embed] * 2]
        by_kind = torch.cat([layer.weight for layer in layers])[kinds]
        where = self.stock.pe_layer.forward_with_coords(batch[..., :2], (1, 1))
        return by_kind + where * (kinds < NOT_A_POINT)[..., None], kinds != ABSENT

    def _rows(self, prompt: Prompt, extent: Size) -> np.ndarray:
        """(T, 3): x and y as fractions of the padded square, then the kind."""
        points = [prompt.foreground, prompt.background]
        kinds = [FOREGROUND] * len(points[0]) + [BACKGROUND] * len(points[1])
        if prompt.box is not None:
            points.append(prompt.box)
            kinds += [TOP_LEFT, BOTTOM_RIGHT]
        if prompt.box is None or self.pad_boxes:
            points.append(np.zeros((1, 2)))
            kinds.append(NOT_A_POINT)
        return np.column_stack([np.vstack(points) * extent[::-1] / self.size, kinds])

    def dense(self, prompt: Prompt, extent: Size) -> Tensor:
        """(tokens, 256) or (1, 256), to add to the image's embedding."""
        no_mask = self.stock.no_mask_embed.weight
        if prompt.mask is None:
            return no_mask
        side = self.size // 4
        height, width = (-(-length // 4) for length in extent)
        frame = np.full((side, side), min(prompt.mask.min(), 0), np.float32)
        frame[:height, :width] = resize(prompt.mask, (height, width))
        layers = self.stock.mask_downscaling
        small = layers[:-1](torch.from_numpy(frame).to(no_mask.device)[None, None])
        # The last, widening layer as a product: its result is then already by token.
        widen = layers[-1]
        return torch.addmm(widen.bias, small[0].flatten(1).T, widen.weight.flatten(1).T)
