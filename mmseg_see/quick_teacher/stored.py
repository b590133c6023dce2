"""Keeps what an output folder's images taught, so that one correction shifts no other mask."""

import base64
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..annotations import Sample, Supervision
from ..utils.files import read_record, text_digest, write_record
from .methods import Basis, Method
from .study import Learnt, can_study

logger = logging.getLogger('mmseg_see')


class Stored(NamedTuple):
    recipe: str  # digests the settings and classes that it depends on
    images: Sequence[str]  # those that were annotated when it was fitted
    weights: str

    @classmethod
    def read(cls, path: Path) -> 'Stored | None':
        record = read_record(path) if path.exists() else None
        return cls(*(record[name] for name in cls._fields)) if record else None

    @classmethod
    def fitted(cls, basis: Basis, samples: Sequence[Sample], names: Sequence[str]) -> 'Stored':
        weights = base64.b64encode(basis.study(samples).to_bytes()).decode()
        return cls(recipe_of(basis, samples[0].classes), sorted(names), weights)

    def write(self, path: Path) -> None:
        write_record(path, self._asdict())


def recipe_of(basis: Basis, classes: tuple[str, ...]) -> str:
    return text_digest(basis.recipe, classes)


def method_of(basis: Basis, stored: Stored | None, trained: str = '') -> Method:
    """``trained`` digests a trained teacher, if one helps."""
    if stored is None:
        return basis.method(Learnt(), trained)
    learnt = Learnt.from_bytes(base64.b64decode(stored.weights))
    return basis.method(learnt, text_digest(stored.weights) + trained)


def recall_or_study(
    path: Path, basis: Basis, samples: Sequence[Sample], refit: bool = False
) -> Stored | None:
    """What is stored at ``path`` if it still serves."""
    if basis.quick is None:
        return None
    names = [s.name for s in samples if s.supervision is not Supervision.NONE]
    stored = Stored.read(path)
    if stored is None:
        reason = 'the folder has none'
    elif stored.recipe != recipe_of(basis, samples[0].classes):
        stored, reason = None, 'the settings or classes have changed'
    elif 2 * len(set(stored.images).intersection(names)) <= len(names):
        reason = 'half the annotated images are new to it'
    else:
        reason = 'that was asked for' if refit else ''
    part = 'quick teacher' if basis.features else 'colour tracer'
    if reason and can_study(samples, basis.quick):
        logger.info(f'Fitting the {part}, since {reason}. Every mask is then made anew.')
        stored = Stored.fitted(basis, samples, names)
        stored.write(path)
    elif stored is not None:
        logger.info(f'The {part} is kept as it was; --refit fits it to the corrections.')
    return stored
