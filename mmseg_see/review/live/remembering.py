"""SAM with a memory, so that a click decodes only the prompts that it has changed."""

import copy
import pickle
import threading
import zlib
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from ...sam import Embedding, Prompt, Sam
from ...sam.types import Candidates
from ...utils.files import text_digest

MOST_BYTES = 2**28


class NotEncoded(Exception):
    """The answer needs an embedding that is not in the cache."""


class RememberingSam:
    """Stands in for ``Sam``."""

    def __init__(self, sam: Sam) -> None:
        self._sam, self._may_encode = sam, lambda: True
        self._answers: OrderedDict[tuple, tuple[torch.Tensor, ...]] = OrderedDict()
        self._lock = threading.Lock()

    def __getattr__(self, name: str) -> Any:
        if name.startswith('_'):
            raise AttributeError(name)
        return getattr(self._sam, name)

    def __str__(self) -> str:
        return str(self._sam)

    def encoding_while(self, may_encode: Callable[[], bool]) -> 'RememberingSam':
        """With the same memory. Otherwise it raises ``NotEncoded`` where this one would encode."""
        limited = copy.copy(self)
        limited._may_encode = may_encode
        return limited

    def fit(self, image: np.ndarray) -> np.ndarray:
        if not self._may_encode():
            raise NotEncoded
        return self._sam.fit(image)

    def decode(self, embeddings: Sequence[Embedding], prompts: Sequence[Prompt]) -> Candidates:
        names = {id(x): x for x in embeddings}
        sums = {key: zlib.crc32(x.features[0].cpu().numpy().data) for key, x in names.items()}
        keys = [
            (sums[id(embedding)], text_digest(pickle.dumps(prompt)))
            for embedding, prompt in zip(embeddings, prompts, strict=True)
        ]
        with self._lock:
            found = {key: self._answers[key] for key in keys if key in self._answers}
        if missing := [index for index, key in enumerate(keys) if key not in found]:
            fresh = self._sam.decode(
                [embeddings[i] for i in missing], [prompts[i] for i in missing]
            )
            found |= {keys[i]: (a, b) for i, a, b in zip(missing, *fresh, strict=True)}
        with self._lock:
            for key, answer in found.items():
                self._answers[key] = answer
                self._answers.move_to_end(key)
            while len(self._answers) * 4 * answer[0].numel() > MOST_BYTES:
                self._answers.popitem(last=False)
        return Candidates(*map(torch.stack, zip(*(found[key] for key in keys), strict=True)))
