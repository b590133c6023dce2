"""Images paired with their annotations, whatever tool wrote those."""

from .options import ReadOptions
from .record import BACKGROUND, FOREGROUND, UNLABELLED, Annotation
from .samples import Sample
from .survey import Survey, survey

__all__ = [
    'BACKGROUND',
    'FOREGROUND',
    'UNLABELLED',
    'Annotation',
    'ReadOptions',
    'Sample',
    'Survey',
    'survey',
]
