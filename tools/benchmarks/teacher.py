"""What a trained teacher adds to the labels from points, by how many views it sees."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from mmseg_see import apis
from mmseg_see.evaluation.measures import mask_iou
from mmseg_see.utils.masks import read_mask

from .common import lay_out, load, row, seconds, table, true_masks


def run(folders: list[Path], count: int | None) -> None:
    samples, truths = load(folders[0], 'points', count), true_masks(folders[0], count)
    with tempfile.TemporaryDirectory() as name:
        folder = lay_out(samples, Path(name))
        inputs = folder / 'images', folder / 'points'
        model = apis.fit(*inputs, folder / 'fitted', epochs=6)
        table("Teacher's views", 'Label IoU', 'Rank correlation of trust and IoU', 'Time (s)')
        for views in (0, 1, 2):
            out, options = folder / str(views), {'teacher_views.count': views or 1}
            checkpoint = model if views else None
            label = partial(apis.label, *inputs, out, checkpoint=checkpoint, options=options)
            elapsed = seconds(label, 1, False)
            rows = label()  # all up to date, so it only reads them
            ious = [mask_iou(read_mask(out / f'masks/{r.name}.png'), truths[r.name]) for r in rows]
            agreement = spearmanr([r.trust for r in rows], ious)[0]
            row(
                views or 'the quick teacher',
                f'{np.mean(ious):.3f}',
                f'{agreement:.2f}',
                round(elapsed),
            )
