"""Embeddings of an image's views, from the cache where possible."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image

from ..sam import Embedding, EmbeddingCache, Sam
from ..sam.cache import PackedEmbedding
from ..utils.files import text_digest
from .photo import Photo
from .views import View


class Embedder:
    def __init__(self, sam: Sam, cache: EmbeddingCache) -> None:
        self.sam = sam
        self.cache = cache
        self.encoded = 0  # views that were not in the cache

    def prepare(self) -> None:
        """Get the weights and size up the cache, before threads race to do so."""
        self.cache.recount()
        _ = self.sam.fingerprint

    def fetch(self, photo: Photo, views: Sequence[View]) -> None:
        """Give the photo its cached views. Only reads files, so a thread can do it ahead."""
        for view in set(views) - set(photo.embeddings):
            if (found := self.cache.get(self.sam.fingerprint, _key(photo, view))) is not None:
                photo.embeddings[view] = found

    def embed(self, photo: Photo, views: Sequence[View]) -> list[Embedding]:
        """Encode and store the views that are not in the cache."""
        self.fetch(photo, views)
        if missing := [view for view in views if view not in photo.embeddings]:
            fresh = self.sam.encode(self._render(photo.pixels, missing))
            self.encoded += len(missing)
            for view, embedding in zip(missing, fresh, strict=True):
                packed = photo.embeddings[view] = PackedEmbedding.pack(embedding)
                self.cache.put(self.sam.fingerprint, _key(photo, view), packed, str(self.sam))
        return [photo.embeddings[view].unpack(self.sam.device) for view in views]

    def _render(self, image: np.ndarray, views: Sequence[View]) -> list[np.ndarray]:
        """Orient after fitting to SAM's size, so a large photo is resized once."""
        scales = {view.scale for view in views}
        fitted = {scale: self.sam.fit(_rescale(image, scale)) for scale in scales}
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
