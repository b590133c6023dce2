"""Brings an output folder's masks up to date with their annotations."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch

from .. import __version__
from ..annotations import Sample, Supervision
from ..outputs.labels import LabelResults, record_of
from ..outputs.records import Row
from ..outputs.results import RECORDS
from ..pseudo_labels.batches import Outcome, label_samples
from ..pseudo_labels.labeller import Labeller
from ..pseudo_labels.outlines import given_objects, outline
from ..pseudo_labels.settings import AnyLabeller, CacheSettings, LabelSettings
from ..pseudo_labels.teachers import Teacher, VotingNetwork
from ..pseudo_labels.trust import Assessment, assess
from ..quick_teacher.features import Features
from ..quick_teacher.stored import recall_or_study
from ..quick_teacher.study import study
from ..segmentation import Segmentation
from ..utils.errors import InputError
from ..utils.files import file_digest, text_digest
from ..utils.images import Size
from ..utils.progress import map_ahead, progress

if TYPE_CHECKING:
    from ..checkpoints.trained import Trained

LABEL_SIZE = (224, 224)  # the grid on which marks and masks are compared
logger = logging.getLogger('mmseg_see')


class Method(NamedTuple):
    """How masks are made from sparse annotations, or from none."""

    labeller: AnyLabeller
    teacher: Teacher | None
    size: Size
    digest: str  # changes with anything that changes a mask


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
    given = [s for s in open_ if s.supervision is Supervision.COMPLETE]
    weak = [s for s in open_ if s.supervision is not Supervision.COMPLETE]
    method = _method(results, samples, settings, device, trained, refit) if weak else None
    if method and not method.teacher and any(s.supervision is Supervision.NONE for s in weak):
        raise InputError(
            '--propose needs the quick teacher, which learns from quick_teacher.fewest_images '
            'annotated images or more. Annotate more, or give a --checkpoint.'
        )

    def made_from(sample: Sample) -> str:
        is_given = sample.supervision is Supervision.COMPLETE
        return text_digest(
            sample.key, sample.classes, None if is_given else method and method.digest
        )

    given, weak = (
        [s for s in part if not results.is_current(s.name, made_from(s))] for part in (given, weak)
    )
    count = len(given) + len(weak)
    logger.info(f'Labelling {count} images; {len(samples) - count} are up to date.')
    annotated = [s.kind == 'no object' for s in samples if s.supervision is not Supervision.NONE]
    rate = partial(
        assess,
        min_trust=settings.judge.min_trust,
        empty_share=sum(annotated) / max(1, len(annotated)),
    )
    outcomes = label_samples(method.labeller, weak, method.size, method.teacher) if method else ()
    written = chain(
        map_ahead(lambda sample: _write_given(results, sample, made_from(sample)), given),
        map_ahead(
            lambda x: _write_label(results, x, made_from(x.sample), rate(x.result)), outcomes
        ),
    )
    for _ in progress(written, 'Labelling', count):
        pass
    return results.write_lists()


def _method(
    results: LabelResults,
    samples: Sequence[Sample],
    settings: LabelSettings,
    device: torch.device,
    trained: 'Trained | None',
    refit: bool,
) -> Method:
    rng, size = np.random.default_rng((0,)), LABEL_SIZE
    views, embedder = settings.teacher_views.draw(rng), settings.build_embedder(device)
    labeller = settings.build_labeller(embedder, rng)
    sam = embedder and embedder.model.fingerprint
    recipe = text_digest(__version__, replace(settings, sam=None, cache=CacheSettings()), sam)
    teacher: Teacher | None = None
    taught_by = ''
    if (quick := settings.quick_teacher) and isinstance(labeller, Labeller):
        features = None if trained else Features.beside(labeller.embedder, quick)
        learnt, taught_by = recall_or_study(
            results.folder.path / RECORDS / ('.tracer.json' if trained else '.teacher.json'),
            text_digest(recipe, samples[0].classes),
            samples,
            quick,
            partial(study, labeller, features, samples, quick),
            refit,
        )
        labeller = replace(labeller, tracer=learnt.tracer)
        teacher = learnt.teacher(features, size) if features else None
    if trained is not None:
        size, network = trained.size, trained.frozen(device=device)
        teacher = VotingNetwork(lambda images: trained.checked(network(images)), size, views)
        taught_by += file_digest(trained.path)
    return Method(labeller, teacher, size, text_digest(recipe, taught_by))


def _write_given(results: LabelResults, sample: Sample, made_from: str) -> None:
    annotation = sample.read_annotation()
    found = Segmentation(sample.size, sample.classes, given_objects(annotation, sample.size))
    reason = 'the mask was given' if annotation.objects else 'it was marked as having no object'
    row = Row(sample.name, sample.kind, True, reason, 1.0, found.area)
    results.write_label(record_of(sample, made_from, row), sample.read_image(), annotation, found)


def _write_label(
    results: LabelResults, outcome: Outcome, made_from: str, rated: Assessment
) -> None:
    sample, result = outcome.sample, outcome.result
    found = outline(result, sample.size, sample.classes, rated.trust_by_guess)
    click = [] if rated.click is None else (rated.click * sample.size[::-1]).astype(int).tolist()
    row = Row(
        sample.name, sample.kind, rated.is_accepted, rated.reason, rated.trust, found.area, *click
    )
    record = record_of(sample, made_from, row)
    results.write_label(record, outcome.photo.pixels, result.annotation, found, rated.uncertainty)
