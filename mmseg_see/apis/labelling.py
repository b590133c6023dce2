"""Masks for a folder of images, from their annotations."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from .. import __version__
from ..annotations import ReadOptions, Sample, Supervision, Survey, survey
from ..outputs.folder import claim
from ..outputs.labels import LabelResults, record_of
from ..outputs.records import Row
from ..outputs.results import chosen_exports
from ..pseudo_labels.batches import Outcome, label_samples
from ..pseudo_labels.outlines import given_objects, outline
from ..pseudo_labels.settings import LabelSettings
from ..pseudo_labels.teachers import VotingNetwork
from ..pseudo_labels.verdict import Verdict
from ..review.trust import assess
from ..segmentation import Segmentation
from ..utils import hardware
from ..utils.errors import InputError
from ..utils.files import PathLike, file_digest, text_digest
from ..utils.progress import map_ahead, progress
from .configs import label_settings

if TYPE_CHECKING:
    from ..checkpoints.trained import Trained

LABEL_SIZE = (224, 224)  # the grid on which marks and masks are compared
logger = logging.getLogger('mmseg_see')


def label(
    images: PathLike,
    annotations: PathLike,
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
        annotations: A folder or file of annotations, in any supported format.
        out: The output folder.
        sam: A hub name, folder or ``.pth``; by default the fast recipe's.
        sam_size: Side of SAM's input.
        views: How many flips and rotations to fuse, 1 to 8.
        cache: The embedding cache's folder.
        checkpoint: A trained model whose teacher adds prompts, and lets the
            unannotated images be labelled too.
        coco: Also write ``coco.json``; ``yolo`` and ``labelme`` write folders of those names.
        prune: Delete the masks of images that this call does not label.
        device: 'cpu', 'cuda', 'cuda:N' or 'mps'; by default a CUDA GPU if there is one.
        reading: How to read the annotations.
        options: Any of ``LabelSettings``, by dotted name.

    Returns:
        The rows of ``scores.csv``, least trusted first.
    """
    shortcuts = {'sam.model': sam, 'sam.size': sam_size, 'sam_views.count': views}
    shortcuts['cache.folder'] = str(cache) if cache else None
    given = {name: value for name, value in shortcuts.items() if value is not None}
    settings, device = label_settings(given | dict(options or {})), hardware.choose_device(device)
    if settings.sam is None and checkpoint is None:
        raise InputError('With sam=None only a teacher can label. Give one with --checkpoint.')
    reading, trained = reading or ReadOptions(), None
    if checkpoint is not None:
        from ..checkpoints.trained import Trained  # MMSeg is slow to import

        trained = Trained.load(checkpoint, role='teacher')
    found = _survey_for(trained, images, annotations, reading)
    with claim(out, ['masks'], [images, annotations, checkpoint]) as folder:
        results = LabelResults(folder, chosen_exports(coco=coco, yolo=yolo, labelme=labelme))
        if trained is None:
            found = renumbered_for(results, found, images, annotations, reading, prune)
        elif results.classes_to_keep({s.name for s in found.samples}) not in ((), found.classes):
            raise InputError(f"{out}: holds masks of other classes than the checkpoint's.")
        logger.info(found.describe())
        results.take_in(found.samples, found.classes)
        samples = [s for s in found.samples if trained or s.supervision is not Supervision.NONE]
        if prune:
            results.prune({sample.name for sample in samples})
        teacher = trained and checkpoint and (trained, file_digest(Path(checkpoint)))
        return label_into(results, samples, settings, device, teacher or None)


def renumbered_for(
    results: LabelResults,
    found: Survey,
    images: PathLike,
    annotations: PathLike,
    reading: ReadOptions,
    prune: bool = False,
) -> Survey:
    """The survey with its classes numbered as in the masks that stay in the folder."""
    annotated = {s.name for s in found.samples if s.supervision is not Supervision.NONE}
    kept = results.classes_to_keep(results.records if prune else annotated)
    if found.classes[: len(kept)] == kept:
        return found
    return survey(images, [(annotations, reading)], first_classes=kept).require_sound()


def label_into(
    results: LabelResults,
    samples: Sequence[Sample],
    settings: LabelSettings,
    device: torch.device,
    model: 'tuple[Trained, str] | None' = None,
) -> list[Row]:
    """Label those that are out of date. ``model`` is a trained teacher and its digest."""
    rng, size, teacher = np.random.default_rng((0,)), LABEL_SIZE, None
    views, embedder = settings.teacher_views.draw(rng), settings.build_embedder(device)
    if model is not None:
        size = model[0].size
        teacher = VotingNetwork(model[0].frozen(device=device), size, views)
    method = replace(settings, sam=None, cache=LabelSettings().cache)
    is_weak = any(sample.supervision is not Supervision.COMPLETE for sample in samples)
    sam = embedder.sam.fingerprint if embedder and is_weak else None
    recipe = text_digest(__version__, method, sam, model and model[1])

    def made_from(sample: Sample) -> str:
        given = sample.supervision is Supervision.COMPLETE
        return text_digest(sample.key, sample.classes, None if given else recipe)

    changed = [
        sample
        for sample in samples
        if not results.is_edited(sample.name)
        and not results.is_current(sample.name, made_from(sample))
    ]
    logger.info(f'Labelling {len(changed)} images; {len(samples) - len(changed)} are up to date.')
    masked = [sample for sample in changed if sample.supervision is Supervision.COMPLETE]
    weak = [sample for sample in changed if sample.supervision is not Supervision.COMPLETE]
    outcomes = label_samples(settings.build_labeller(embedder, rng), weak, size, teacher)
    written = chain(
        map_ahead(lambda sample: _write_given(results, sample, made_from(sample)), masked),
        map_ahead(lambda x: _write_label(results, x, made_from(x.sample)), outcomes),
    )
    for _ in progress(written, 'Labelling', len(changed)):
        pass
    return results.write_lists()


def _survey_for(
    trained: 'Trained | None', images: PathLike, annotations: PathLike, reading: ReadOptions
) -> Survey:
    """A teacher's classes keep their numbers. To one that knows a single class, all are that."""
    classes = trained.class_names if trained else ()
    if len(classes) == 2:
        reading = replace(reading, merge_classes=True)
    elif classes and reading.merge_classes:
        raise InputError('The checkpoint has several classes; leave out --merge-classes.')
    return survey(images, [(annotations, reading)], first_classes=classes).require_sound()


def _write_given(results: LabelResults, sample: Sample, made_from: str) -> None:
    annotation = sample.read_annotation()
    found = Segmentation(sample.size, sample.classes, given_objects(annotation, sample.size))
    reason = 'the mask was given' if annotation.objects else 'it was marked as having no object'
    row = Row(sample.name, sample.kind, True, reason, 1.0, found.area)
    results.write_label(record_of(sample, made_from, row), sample.read_image(), annotation, found)


def _write_label(results: LabelResults, outcome: Outcome, made_from: str) -> None:
    sample, result = outcome.sample, outcome.result
    rated = assess(result)
    found = outline(result, sample.size, sample.classes, rated.trust_by_guess)
    click = [] if rated.click is None else (rated.click * sample.size[::-1]).astype(int).tolist()
    accepted = result.verdict in (Verdict.ACCEPTED, Verdict.NO_PROMPT)
    row = Row(
        sample.name, sample.kind, accepted, result.verdict.value, rated.trust, found.area, *click
    )
    record = record_of(sample, made_from, row)
    results.write_label(record, outcome.photo.pixels, result.annotation, found, rated.uncertainty)
