"""Keeps what an output folder's images taught, so that one correction shifts no other mask."""

import base64
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from ..annotations import Sample, Supervision
from ..pseudo_labels.settings import QuickSettings
from ..utils.files import read_record, text_digest, write_record
from .study import Learnt, can_study

logger = logging.getLogger('mmseg_see')


def recall_or_study(
    path: Path,
    recipe: str,
    samples: Sequence[Sample],
    settings: QuickSettings,
    study: Callable[[], Learnt],
    refit: bool = False,
) -> tuple[Learnt, str]:
    """What is stored at ``path`` if it still serves, and a digest of it.

    ``recipe`` digests the settings and classes that it depends on.
    """
    names = sorted(s.name for s in samples if s.supervision is not Supervision.NONE)
    stored = read_record(path) if path.exists() else None
    if stored is not None and stored['recipe'] != recipe:
        stored, reason = None, 'the settings or classes have changed'
    elif stored is None:
        reason = 'the folder has none'
    elif 2 * len(set(stored['images']).intersection(names)) <= len(names):
        reason = 'half the annotated images are new to it'
    else:
        reason = 'that was asked for' if refit else ''
    if reason and can_study(samples, settings):
        logger.info(f'Fitting the quick teacher, since {reason}. Every mask is then made anew.')
        weights = base64.b64encode(study().to_bytes()).decode()
        stored = {'recipe': recipe, 'images': names, 'weights': weights}
        write_record(path, stored)
    elif stored is not None:
        logger.info('The quick teacher is kept as it was; --refit fits it to the corrections.')
    if stored is None:
        return Learnt(), ''
    return Learnt.from_bytes(base64.b64decode(stored['weights'])), text_digest(stored['weights'])
