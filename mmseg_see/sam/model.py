"""One frozen SAM or SAM 2.1."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from ..utils import hardware, weights
from ..utils.errors import InputError
from ..utils.files import file_digest, text_digest
from ..utils.images import Size
from ..utils.progress import chunks
from .key_names import to_meta_names
from .layers import speed_up_linears
from .types import Candidates, Embedding, Prompt

if TYPE_CHECKING:
    from .decoder import BatchMaskDecoder
    from .prompt_encoder import BatchPromptEncoder

PIXEL_MEAN = (123.675, 116.28, 103.53)
PIXEL_STD = (58.395, 57.12, 57.375)


class Sam:
    """Encodes images and answers prompts. Each half loads when it is first used.

    Its libraries load only then too, since they take over a second to import.

    Args:
        model: A Hugging Face name (``facebook/sam-vit-huge``,
            ``facebook/sam2.1-hiera-tiny``, ...), a folder with such a model's
            files, or one of Meta's ``sam_vit_*.pth``.
        size: Side of SAM's input. It was trained at 1024.
        precision: 'float32', 'bfloat16', or 'auto' for bfloat16 where the hardware
            has it. By default 'auto' on a GPU, and 'float32' on a CPU.
        device: By default a GPU if there is one.
    """

    def __init__(
        self,
        model: str = 'facebook/sam-vit-huge',
        size: int = 1024,
        precision: str | None = None,
        device: torch.device | str | None = None,
    ) -> None:
        if size < 64 or size % 32:
            raise InputError(f"SAM's size is {size}; use a multiple of 32 from 64 up.")
        self.model = str(model)
        self.size = size
        self.device = hardware.choose_device(device)
        precision = precision or ('auto' if self.device.type == 'cuda' else 'float32')
        self.precision = hardware.resolve_precision(precision, self.device)
        self.dtype: torch.dtype = getattr(torch, self.precision)

    def __str__(self) -> str:
        return f'{self.model} at {self.size}, {self.precision}'

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that changes an embedding, and with nothing else."""
        digest = file_digest(weights.locate(self.model))
        return text_digest(digest, self.size, self.precision)

    def extent_of(self, image_size: Size) -> Size:
        """SAM keeps an image's shape and pads it; SAM 2 squashes it."""
        if self._is_sam2:
            return self.size, self.size
        from segment_anything.utils.transforms import ResizeLongestSide

        height, width = ResizeLongestSide.get_preprocess_shape(*image_size, self.size)
        return max(height, 1), max(width, 1)

    def fit(self, image: np.ndarray) -> np.ndarray:
        """Resize an RGB image as SAM's own predictor does."""
        extent = self.extent_of((image.shape[0], image.shape[1]))
        bilinear = Image.Resampling.BILINEAR
        return np.asarray(Image.fromarray(image).resize(extent[::-1], bilinear))

    @torch.no_grad()
    def encode(self, images: Sequence[np.ndarray]) -> list[Embedding]:
        """Embed RGB uint8 images of any sizes."""
        encoder = self._encoder
        embeddings = []
        batch_size = hardware.batch_that_fits(self.device, 1000 * self.size**2)
        for batch in chunks(images, batch_size):
            fitted = [self.fit(image) for image in batch]
            pixels = torch.stack([self._normalise(image) for image in fitted])
            with hardware.autocast(self.precision, self.device):
                levels = encoder(pixels.permute(0, 3, 1, 2))
            levels = [x.permute(0, 2, 3, 1).float().contiguous() for x in levels]
            embeddings += [
                Embedding(features, image.shape[:2])
                for features, image in zip(zip(*levels, strict=True), fitted, strict=True)
            ]
        return embeddings

    @torch.no_grad()
    def decode(self, embeddings: Sequence[Embedding], prompts: Sequence[Prompt]) -> Candidates:
        """Answer each prompt on the embedding beside it."""
        batch_size = hardware.batch_that_fits(
            self.device, 80 * self.size**2, on_cpu=max(1, (1024 // self.size) ** 2)
        )
        pairs = zip(chunks(embeddings, batch_size), chunks(prompts, batch_size), strict=True)
        logits, scores = zip(*(self._decode(*pair) for pair in pairs), strict=True)
        return Candidates(torch.cat(logits), torch.cat(scores))

    def _decode(self, embeddings: Sequence[Embedding], prompts: Sequence[Prompt]) -> Candidates:
        prompter, decoder = self._decoder
        extents = [embedding.extent for embedding in embeddings]
        levels = zip(*(embedding.features for embedding in embeddings), strict=True)
        image, *skips = (torch.stack(level).to(self.dtype) for level in levels)
        image = image.flatten(1, 2)
        for tokens, prompt, extent in zip(image, prompts, extents, strict=True):
            tokens += prompter.dense(prompt, extent)
        sparse, present = prompter.sparse(prompts, extents)  # coordinates need float32
        with hardware.autocast(self.precision, self.device):
            logits, scores = decoder(image, skips, sparse, present)
        unpadded = [self._unpad(*pair) for pair in zip(logits.float(), extents, strict=True)]
        return Candidates(torch.stack(unpadded), scores.float())

    def _unpad(self, logits: Tensor, extent: Size) -> Tensor:
        if extent == (self.size, self.size):
            return logits
        # The image may end inside a logit, so stretch by the exact factor, then crop.
        side = self.size // 4
        inside = logits[None, :, : extent[0] // 4 + 2, : extent[1] // 4 + 2]
        stretch = [self.size / length for length in extent]
        stretched = F.interpolate(inside, scale_factor=stretch, mode='bilinear')
        return stretched[0, :, :side, :side]

    def _normalise(self, image: np.ndarray) -> Tensor:
        pixels = torch.tensor(image, device=self.device).float()
        pixels = (pixels - pixels.new_tensor(PIXEL_MEAN)) / pixels.new_tensor(PIXEL_STD)
        below, right = (self.size - length for length in image.shape[:2])
        return F.pad(pixels, (0, 0, 0, right, 0, below))

    def release_encoder(self) -> None:
        """Free the encoder's memory; it loads again if it is needed."""
        vars(self).pop('_encoder', None)

    def _read_state(self) -> dict[str, Tensor]:
        path = weights.locate(self.model)
        state = to_meta_names(weights.read_weights(path))
        if 'mask_decoder.iou_token.weight' not in state:
            raise InputError(
                f"{path}: not SAM's weights. SAM 2.1 must be in transformers' format, "
                'as facebook/sam2.1-hiera-tiny is.'
            )
        return state

    @cached_property
    def _is_sam2(self) -> bool:
        return 'no_memory_embedding' in self._read_state()

    @cached_property
    def _encoder(self) -> nn.Module:
        encoder: nn.Module
        if self._is_sam2:
            from .hiera_encoder import HieraEncoder

            config_file = weights.locate(self.model, 'config.json')
            encoder = HieraEncoder(self._read_state(), config_file, self.size)
        else:
            from .vit_encoder import ViTEncoder

            encoder = ViTEncoder(self._read_state(), self.size)
        speed_up_linears(encoder, self.dtype)
        return encoder.eval().requires_grad_(False).to(self.device)

    @cached_property
    def _decoder(self) -> tuple['BatchPromptEncoder', 'BatchMaskDecoder']:
        from .decoder import BatchMaskDecoder
        from .prompt_encoder import BatchPromptEncoder

        state = self._read_state()
        with torch.random.fork_rng([]):  # building must not disturb a seeded run
            prompter = BatchPromptEncoder(state, self.size, pad_boxes=self._is_sam2)
            decoder = BatchMaskDecoder(state, prompter.image_positions())
        speed_up_linears(decoder, self.dtype)
        return prompter.to(self.device), decoder.to(self.device)
