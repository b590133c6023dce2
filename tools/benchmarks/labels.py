"""Label IoU from annotations alone, beside one stock call of the same SAM."""

from pathlib import Path

import numpy as np

from mmseg_see.annotations import BACKGROUND, FOREGROUND, Sample
from mmseg_see.annotations.record import to_points
from mmseg_see.apis.configs import labeller_settings
from mmseg_see.evaluation.measures import mask_iou
from mmseg_see.pseudo_labels.geometry import spread_over
from mmseg_see.pseudo_labels.labeller import Labeller, Round
from mmseg_see.pseudo_labels.views import View
from mmseg_see.review.trust import assess
from mmseg_see.sam import Prompt
from mmseg_see.utils.images import resize

from .common import load, row, table, true_masks

SETTINGS = ((1024, None), (512, None), (1024, 1), (512, 1), (512, 2), (512, 4))


def run(folders: list[Path], count: int | None) -> None:
    cases = [
        (f'{folder.parent.name} {kind}', load(folder, kind, count), true_masks(folder, count))
        for folder in folders
        for kind in ('points', 'scribbles')
    ]
    table('Labels', *(name for name, _, _ in cases), 'Mean')
    for sam_size, views in SETTINGS:
        size, settings = labeller_settings({'sam.size': sam_size, 'sam_views.count': views or 1})
        labeller, means = Labeller(**settings), []
        for _, samples, truths in cases:
            if views is None:
                masks = [stock_call(labeller, sample) for sample in samples]
            else:
                masks = [assess(result).mask for result in labeller.label(samples, Round(size))]
            pairs = zip(masks, samples, strict=True)
            means.append(np.mean([mask_iou(mask, truths[s.name]) for mask, s in pairs]))
        name = f'ours at {sam_size}, {views} views' if views else f'stock call at {sam_size}'
        row(name, *(f'{mean:.3f}' for mean in (*means, np.mean(means))))


def stock_call(labeller: Labeller, sample: Sample) -> np.ndarray:
    """All clicks, or 9 + 9 points of the strokes, in one call; SAM's best-scored mask."""
    embedder, annotation = labeller.embedder, sample.read_annotation()
    assert embedder is not None
    strokes = annotation.draw_strokes(sample.size)
    foreground, background = (
        np.vstack([clicks, to_points(spread_over(strokes == value, 3), sample.size)])
        for clicks, value in (
            (annotation.foreground, FOREGROUND),
            (annotation.background, BACKGROUND),
        )
    )
    cached = embedder.fetch(sample.digest, [View()])
    embeddings = embedder.complete(sample.digest, [View()], cached, sample.read_image)
    logits, scores = embedder.sam.decode(embeddings, [Prompt(foreground, background)])
    return resize(logits[0, 1 + scores[0, 1:].argmax()].cpu().numpy(), sample.size) > 0
