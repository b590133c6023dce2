"""Embeddings of an image's views, from the cache where possible."""

from collections.abc import Sequence
from typing import Generic, Protocol, TypeVar

import numpy as np
import torch
from PIL import Image

from ..sam import Embedding, EmbeddingCache
from ..sam.cache import PackedEmbedding
from ..utils.files import text_digest
from .photo import Photo
from .views import View


class Encoder(Protocol):
    """A frozen model, such as ``Sam``."""

    device: torch.device

    @property
    def fingerprint(self) -> str: ...

    def fit(self, image: np.ndarray) -> np.ndarray: ...

    def encode(self, images: Sequence[np.ndarray]) -> list[Embedding]: ...


Model = TypeVar('Model', bound=Encoder)


class Embedder(Generic[Model]):
    def __init__(self, model: Model, cache: EmbeddingCache) -> None:
        self.model, self.cache = model, cache
        self.encoded = 0  # views that were not in the cache

    def prepare(self) -> None:
        """Get the weights and size up the cache, before threads race to do so."""
        self.cache.recount()
        _ = self.model.fingerprint

    def fetch(self, photo: Photo, views: Sequence[View]) -> int:
        """Give the photo its cached views; return how many it has. A thread may do this ahead."""
        model = self.model.fingerprint
        for view in views:
            found = photo.embeddings.get((model, view)) or self.cache.get(model, _key(photo, view))
            if found is not None:
                photo.embeddings[model, view] = found
        return sum((model, view) in photo.embeddings for view in views)

    def embed(
        self, photo: Photo, views: Sequence[View], levels: int | None = None
    ) -> list[Embedding]:
        """Encode and store the views that are not in the cache."""
        self.fetch(photo, views)
        model = self.model.fingerprint
        if missing := [view for view in views if (model, view) not in photo.embeddings]:
            fresh = self.model.encode(self._render(photo.pixels, missing))
            self.encoded += len(missing)
            for view, embedding in zip(missing, fresh, strict=True):
                packed = photo.embeddings[model, view] = PackedEmbedding.pack(embedding)
                self.cache.put(model, _key(photo, view), packed, str(self.model))
        return [photo.embeddings[model, view].unpack(self.model.device, levels) for view in views]

    def _render(self, image: np.ndarray, views: Sequence[View]) -> list[np.ndarray]:
        """Orient after fitting to the model's size, so a large photo is resized once."""
        scales = {view.scale for view in views}
        fitted = {scale: self.model.fit(_rescale(image, scale)) for scale in scales}
        return [view.apply_to_image(_distorted(fitted[view.scale], view)) for view in views]


def _key(photo: Photo, view: View) -> str:
    return text_digest(photo.digest, *view.identity)


def _distorted(image: np.ndarray, view: View) -> np.ndarray:
    return view.distort(torch.tensor(image).permute(2, 0, 1)).permute(1, 2, 0).numpy()


def _rescale(image: np.ndarray, scale: float) -> np.ndarray:
    if scale == 1:
        return image
    height, width = (max(1, round(length * scale)) for length in image.shape[:2])
    bilinear = Image.Resampling.BILINEAR
    return np.asarray(Image.fromarray(image).resize((width, height), bilinear))
