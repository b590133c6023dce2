"""An image as the labeller sees it."""

import hashlib
from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..sam.cache import PackedEmbedding
from ..utils.files import text_digest
from ..utils.images import Size, size_of
from ..utils.regions import Window
from .views import View


class Photo:
    """Its pixels are read when they are first needed, which a warm cache may spare.

    Args:
        digest: Names its content in caches.
        size: Its height and width.
        read: Returns it as RGB uint8.
    """

    def __init__(self, digest: str, size: Size, read: Callable[[], np.ndarray]) -> None:
        self.digest, self.size, self._read = digest, size, read
        self.embeddings: dict[tuple[str, View], PackedEmbedding] = {}  # by model and view

    @classmethod
    def of(cls, pixels: np.ndarray) -> 'Photo':
        digest = hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).hexdigest()
        return cls(digest, size_of(pixels), lambda: pixels)

    def part(self, window: Window) -> 'Photo':
        rows, columns = window
        digest = text_digest(self.digest, rows.start, rows.stop, columns.start, columns.stop)
        size = rows.stop - rows.start, columns.stop - columns.start
        return Photo(digest, size, lambda: self.pixels[window])

    @cached_property
    def pixels(self) -> np.ndarray:
        return self._read()
