"""Brings an output folder's masks up to date with their annotations."""

import logging
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

import torch

from ..annotations import Sample, Supervision
from ..annotations.samples import empty_share
from ..outputs.labels import LabelResults, finished_row, rated_row, record_of
from ..outputs.records import Row
from ..outputs.results import RECORDS, TEACHER_FILE, TRACER_FILE
from ..pseudo_labels.batches import Outcome, label_samples
from ..pseudo_labels.outlines import given_objects, outline
from ..pseudo_labels.scene import LABEL_SIZE
from ..pseudo_labels.settings import LabelSettings
from ..pseudo_labels.teachers import VotingNetwork
from ..quick_teacher.methods import Basis, Method, rate
from ..quick_teacher.stored import method_of, recall_or_study
from ..segmentation import Segmentation
from ..utils.errors import InputError
from ..utils.files import file_digest, text_digest
from ..utils.progress import map_ahead, progress

if TYPE_CHECKING:
    from ..checkpoints.trained import Trained

logger = logging.getLogger('mmseg_see')


def label_into(
    results: LabelResults,
    samples: Sequence[Sample],
    settings: LabelSettings,
    device: torch.device,
    trained: 'Trained | None' = None,
    refit: bool = False,
) -> list[Row]:
    """Label those that are out of date, with a trained teacher's help or else the quick one's."""
    samples = [results.as_edited(sample) for sample in samples]
    open_ = [sample for sample in samples if not results.is_edited(sample.name)]
    given = _outdated(results, [s for s in open_ if s.supervision is Supervision.COMPLETE], None)
    written: Iterator[None] = map_ahead(lambda sample: _write_given(results, sample), given)
    if weak := [s for s in open_ if s.supervision is not Supervision.COMPLETE]:
        method = _method(results, samples, settings, device, trained, refit)
        weak, share = _outdated(results, weak, method), empty_share(samples)
        outcomes = label_samples(method.labeller, weak, method.size, method.teacher)
        labelled = map_ahead(lambda x: _write_label(results, x, method, settings, share), outcomes)
        written = chain(written, labelled)
    count = len(given) + len(weak)
    logger.info(f'Labelling {count} images; {len(samples) - count} are up to date.')
    for _ in progress(written, 'Labelling', count):
        pass
    return results.write_lists(samples)


def _made_from(sample: Sample, method: Method | None) -> str:
    return text_digest(sample.key, sample.classes, method and method.digest)


def _outdated(results: LabelResults, samples: list[Sample], method: Method | None) -> list[Sample]:
    return [s for s in samples if not results.is_current(s.name, _made_from(s, method))]


def _method(
    results: LabelResults,
    samples: Sequence[Sample],
    settings: LabelSettings,
    device: torch.device,
    trained: 'Trained | None',
    refit: bool,
) -> Method:
    basis = Basis(settings, device, with_head=trained is None)
    path = results.folder.path / RECORDS / (TRACER_FILE if trained else TEACHER_FILE)
    stored = recall_or_study(path, basis, samples, refit)
    if trained is not None:
        network, views = trained.frozen(device=device), basis.teacher_views
        size = LABEL_SIZE if settings.sam else trained.size  # alone, it draws the outlines too
        teacher = VotingNetwork(
            lambda images: trained.checked(network(images)), size, views, trained.input_size
        )
        method = method_of(basis, stored, file_digest(trained.path))
        return method._replace(teacher=teacher, size=size)
    method = method_of(basis, stored)
    if not method.teacher and any(s.supervision is Supervision.NONE for s in samples):
        raise InputError(
            '--propose needs the quick teacher, which learns from quick_teacher.fewest_images '
            'annotated images or more. Annotate more, or give a --checkpoint.'
        )
    return method


def _write_given(results: LabelResults, sample: Sample) -> None:
    annotation = sample.read_annotation()
    found = Segmentation(sample.size, sample.classes, given_objects(annotation, sample.size))
    record = record_of(sample, _made_from(sample, None), finished_row(sample, found.area))
    results.write_label(record, sample.read_image(), annotation, found)


def _write_label(
    results: LabelResults, outcome: Outcome, method: Method, settings: LabelSettings, share: float
) -> None:
    sample, result = outcome.sample, outcome.result
    rated = rate(result, settings, share)
    found = outline(result, sample.size, sample.classes, rated.trust_by_guess)
    record = record_of(sample, _made_from(sample, method), rated_row(sample, rated, found.area))
    results.write_label(record, outcome.photo.pixels, result.annotation, found, rated.uncertainty)
