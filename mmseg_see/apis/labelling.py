"""Masks for a folder of images, from their annotations."""

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..annotations import ReadOptions, Supervision
from ..outputs.folder import claim
from ..outputs.labels import LabelResults
from ..outputs.records import Row
from ..outputs.results import chosen_exports
from ..pseudo_labels.settings import LabelSettings
from ..utils import hardware
from ..utils.errors import InputError
from ..utils.files import PathLike
from .configs import label_settings
from .numbering import Inputs
from .relabelling import label_into
from .shortcuts import with_shortcuts

if TYPE_CHECKING:
    from ..checkpoints.trained import Trained

logger = logging.getLogger('mmseg_see')


def label(
    images: PathLike,
    annotations: PathLike | None,
    out: PathLike,
    *,
    sam: str | None = None,
    sam_size: int | None = None,
    views: int | None = None,
    cache: PathLike | None = None,
    checkpoint: PathLike | None = None,
    coco: bool = False,
    yolo: bool = False,
    labelme: bool = False,
    propose: bool = False,
    refit: bool = False,
    prune: bool = False,
    device: hardware.Device = None,
    reading: ReadOptions | None = None,
    options: Mapping[str, Any] | None = None,
) -> list[Row]:
    """Write masks, uncertainty maps, ``scores.csv`` and ``report.html`` into ``out``.

    Images that are unchanged since the last call are not redone, and neither are masks
    that were edited. What the folder holds of other images stays.

    Args:
        images: A folder of images.
        annotations: A folder or file of annotations, in any supported format; or None.
        out: The output folder. What ``review`` saved there counts as annotations too.
        sam: A hub name, folder or ``.pth``; by default the fast recipe's.
        sam_size: Side of SAM's input.
        views: How many flips and rotations to fuse, 1 to 8.
        cache: The embedding cache's folder.
        checkpoint: A trained model whose teacher adds prompts, and lets the
            unannotated images be labelled too.
        coco: Also write ``coco.json``; ``yolo`` and ``labelme`` write folders of those names.
        propose: Label the unannotated images too, with the quick teacher.
        refit: Fit the quick teacher anew, to the annotations and edits as they are now.
        prune: Delete the masks of images that this call does not label.
        device: 'cpu', 'cuda', 'cuda:N' or 'mps'; by default a CUDA GPU if there is one.
        reading: How to read the annotations.
        options: Any of ``LabelSettings``, by dotted name.

    Returns:
        The rows of ``scores.csv``, least trusted first.
    """
    settings = label_settings(with_shortcuts(options, sam, sam_size, views, cache))
    inputs = Inputs(images, annotations, reading or ReadOptions(), out)
    device, trained = hardware.choose_device(device), _load_teacher(checkpoint, settings)
    found = inputs.survey_for_teacher(trained.class_names) if trained else inputs.survey()
    every = trained or propose
    names = {s.name for s in found.samples if every or s.supervision is not Supervision.NONE}
    with claim(out, ['masks'], [images, annotations, checkpoint]) as folder:
        results = LabelResults(folder, chosen_exports(coco=coco, yolo=yolo, labelme=labelme))
        results.take_in(found.samples)
        redone = results.records if prune else names
        if trained:
            results.require_classes(found.classes, redone)
        else:
            found = inputs.keeping(results.classes_to_keep(redone), found)
        logger.info(found.describe())
        if prune:
            results.prune(names)
        results.set_classes(found.classes)
        samples = [s for s in found.samples if s.name in names or results.is_edited(s.name)]
        return label_into(results, samples, settings, device, trained, refit)


def _load_teacher(checkpoint: PathLike | None, settings: LabelSettings) -> 'Trained | None':
    if checkpoint is not None:
        from ..checkpoints.trained import Trained  # MMSeg is slow to import

        return Trained.load(checkpoint, role='teacher')
    if settings.sam is None:
        raise InputError('With sam=None only a teacher can label. Give one with --checkpoint.')
    return None
