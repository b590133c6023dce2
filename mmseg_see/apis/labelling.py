"""Masks for a folder of images, from their annotations."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from .. import __version__
from ..annotations import ReadOptions, Sample, Supervision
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
from .numbering import Inputs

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
    settings = label_settings(with_shortcuts(options, sam, sam_size, views, cache))
    inputs = Inputs(images, annotations, reading or ReadOptions())
    device, trained = hardware.choose_device(device), _load_teacher(checkpoint, settings)
    found = inputs.survey_for_teacher(trained.class_names) if trained else inputs.survey()
    names = {s.name for s in found.samples if trained or s.supervision is not Supervision.NONE}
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
        samples = [sample for sample in found.samples if sample.name in names]
        return label_into(results, samples, settings, device, trained)


def with_shortcuts(
    options: Mapping[str, Any] | None,
    sam: str | None,
    sam_size: int | None,
    views: int | None,
    cache: PathLike | None,
) -> dict[str, Any]:
    """``options``, and the settings that have arguments of their own."""
    shortcuts = {
        'sam.model': sam and str(sam),
        'sam.size': sam_size,
        'sam_views.count': views,
        'cache.folder': cache and str(cache),
    }
    return {name: x for name, x in shortcuts.items() if x is not None} | dict(options or {})


def _load_teacher(checkpoint: PathLike | None, settings: LabelSettings) -> 'Trained | None':
    if checkpoint is not None:
        from ..checkpoints.trained import Trained  # MMSeg is slow to import

        return Trained.load(checkpoint, role='teacher')
    if settings.sam is None:
        raise InputError('With sam=None only a teacher can label. Give one with --checkpoint.')
    return None


def label_into(
    results: LabelResults,
    samples: Sequence[Sample],
    settings: LabelSettings,
    device: torch.device,
    trained: 'Trained | None' = None,
) -> list[Row]:
    """Label those that are out of date, with the help of a trained teacher if there is one."""
    rng, size, teacher = np.random.default_rng((0,)), LABEL_SIZE, None
    views, embedder = settings.teacher_views.draw(rng), settings.build_embedder(device)
    if trained is not None:
        size, network = trained.size, trained.frozen(device=device)
        teacher = VotingNetwork(lambda images: trained.checked(network(images)), size, views)
    method = replace(settings, sam=None, cache=LabelSettings().cache)
    is_weak = any(sample.supervision is not Supervision.COMPLETE for sample in samples)
    sam = embedder.sam.fingerprint if embedder and is_weak else None
    recipe = text_digest(__version__, method, sam, trained and file_digest(trained.path))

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
