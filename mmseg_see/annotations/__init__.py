"""Images paired with their annotations, whatever tool wrote those."""

from .label_maps import annotation_from_labels
from .options import ReadOptions
from .record import BACKGROUND, ONE_CLASS, UNLABELLED, Annotation, MarkedObject, Supervision
from .samples import Sample
from .survey import Survey, survey

__all__ = [
    'BACKGROUND',
    'ONE_CLASS',
    'UNLABELLED',
    'Annotation',
    'MarkedObject',
    'ReadOptions',
    'Sample',
    'Supervision',
    'Survey',
    'annotation_from_labels',
    'survey',
]
