"""Masks for a folder of images, from their annotations."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import astuple, fields
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..annotations import ReadOptions, Sample, survey
from ..annotations.formats.runs import count_runs
from ..pseudo_labels.geometry import bounding_window
from ..pseudo_labels.labeller import Labelled, Labeller, Round
from ..pseudo_labels.verdict import Verdict
from ..review.report import write_report
from ..review.results import FOLDERS, Results, Row
from ..review.trust import assess
from ..utils import hardware
from ..utils.files import PathLike, file_digest, text_digest, write_atomically
from ..utils.masks import read_mask
from ..utils.outputs import claim
from ..utils.progress import map_ahead, progress
from ..utils.spreadsheet import write_csv
from .configs import TRAINED_TEACHER_VIEWS, labeller_settings

OUTPUTS = (*FOLDERS, 'scores.csv', 'report.html', 'coco.json')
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
    reading: ReadOptions | None = None,
    options: Mapping[str, Any] | None = None,
) -> list[Row]:
    """Write masks, uncertainty maps, ``scores.csv`` and ``report.html`` into ``out``.

    Images that are unchanged since the last call are not redone.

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
        coco: Also write ``coco.json``.
        reading: How to read the annotations.
        options: Other arguments of ``Labeller``, by dotted name.

    Returns:
        The rows of ``scores.csv``, least trusted first.
    """
    hardware.reuse_freed_memory()
    shortcuts = {'sam.model': sam, 'sam.size': sam_size, 'sam_views.count': views}
    given = {name: value for name, value in shortcuts.items() if value is not None}
    given |= options or {}
    if checkpoint and not any(name.startswith('teacher_views') for name in given):
        given['teacher_views.count'] = TRAINED_TEACHER_VIEWS
    size, settings = labeller_settings(given)
    labeller = Labeller(
        **settings | {'cache': settings['cache'] | ({'folder': cache} if cache else {})}
    )
    found = survey(images, [(annotations, reading or ReadOptions())]).require_sound()
    logger.info(found.describe())
    samples = [s for s in found.samples if checkpoint or s.kind != 'unlabelled']
    folder = claim(out, OUTPUTS, [images, annotations, checkpoint])

    round_ = Round(size)
    if checkpoint is not None:
        from ..checkpoints.trained import Trained  # MMSeg is slow to import

        trained = Trained.load(checkpoint, role='teacher')
        round_ = Round(trained.size, trained.frozen())
    assert labeller.embedder is not None
    models = (labeller.embedder.sam.fingerprint, checkpoint and file_digest(Path(checkpoint)))
    method = {k: v for k, v in settings.items() if k not in ('sam', 'cache')}
    results = Results(folder, text_digest(__version__, models, method))

    rows = {sample.name: results.current(sample) for sample in samples}
    changed = [sample for sample in samples if rows[sample.name] is None]
    logger.info(f'Labelling {len(changed)} images; {len(rows) - len(changed)} are up to date.')
    masked = [sample for sample in changed if sample.kind == 'mask']
    weak = [sample for sample in changed if sample.kind != 'mask']
    written = chain(
        map_ahead(partial(_write_given_mask, results), masked),
        map_ahead(partial(_write_label, results), labeller.label(weak, round_)),
    )
    rows |= {row.name: row for row in progress(written, 'Labelling', len(changed))}
    results.keep_only(rows)

    ranked = sorted(filter(None, rows.values()), key=lambda row: row.trust)
    write_csv(folder / 'scores.csv', [f.name for f in fields(Row)], map(astuple, ranked))
    write_report(folder / 'report.html', ranked, {s.name: s.size for s in samples})
    if coco or (folder / 'coco.json').exists():
        write_atomically(folder / 'coco.json', json.dumps(_as_coco(results, samples)))
    return ranked


def _write_given_mask(results: Results, sample: Sample) -> Row:
    annotation = sample.read_annotation()
    mask = annotation.draw(sample.size).astype(bool)
    row = Row(sample.name, sample.kind, True, 'the mask was given', 1.0, float(mask.mean()))
    return results.write(sample, annotation, row, mask, np.zeros((1, 1), np.float32))


def _write_label(results: Results, result: Labelled) -> Row:
    sample, found = result.sample, assess(result)
    click = [] if found.click is None else (found.click * sample.size[::-1]).astype(int).tolist()
    accepted = result.verdict in (Verdict.ACCEPTED, Verdict.NO_PROMPT)
    area = float(np.count_nonzero(found.mask) / found.mask.size)
    row = Row(sample.name, sample.kind, accepted, result.verdict.value, found.trust, area, *click)
    return results.write(sample, result.annotation, row, found.mask, found.uncertainty)


def _as_coco(results: Results, samples: Sequence[Sample]) -> dict[str, Any]:
    """One run-length mask per image that has an object."""
    listed, objects = [], []
    masks = map_ahead(lambda sample: read_mask(results.mask_path(sample.name)), samples)
    for number, (sample, mask) in enumerate(zip(samples, masks, strict=True), start=1):
        height, width = sample.size
        name = sample.name + sample.path.suffix
        listed.append({'id': number, 'file_name': name, 'height': height, 'width': width})
        if mask.any():
            rows, columns = bounding_window(mask)
            objects.append(
                {
                    'id': number,
                    'image_id': number,
                    'category_id': 1,
                    'iscrowd': 0,
                    'area': int(np.count_nonzero(mask)),
                    'bbox': [
                        columns.start,
                        rows.start,
                        columns.stop - columns.start,
                        rows.stop - rows.start,
                    ],
                    'segmentation': {
                        'size': [height, width],
                        'counts': count_runs(mask.ravel('F')),
                    },
                }
            )
    return {
        'info': {'description': f'Model-labelled by mmseg_see {__version__}'},
        'categories': [{'id': 1, 'name': 'object'}],
        'images': listed,
        'annotations': objects,
    }
