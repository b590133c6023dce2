"""Frozen SAM behind one interface: ``Sam.encode`` and ``Sam.decode``."""

from .cache import EmbeddingCache
from .model import Sam
from .types import Candidates, Embedding, Prompt

__all__ = ['Candidates', 'Embedding', 'EmbeddingCache', 'Prompt', 'Sam']
