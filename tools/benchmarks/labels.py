"""What ``label`` makes of sparse annotations, beside a stock call of the same SAM.

Each DATA is FOLDER:KIND, or FOLDER:KIND:N for its last N images. If FOLDER has ``objects/``, maps
in which each value is one object, every value gets a score of its own, as classes do.
"""

import tempfile
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from scipy.stats import spearmanr

from mmseg_see import apis
from mmseg_see.annotations import BACKGROUND, UNLABELLED, Sample
from mmseg_see.annotations.record import to_points
from mmseg_see.apis.configs import label_settings
from mmseg_see.evaluation.measures import boundary_iou, label_iou, mask_iou
from mmseg_see.pseudo_labels.batches import photo_of
from mmseg_see.pseudo_labels.geometry import spread_over
from mmseg_see.pseudo_labels.views import View
from mmseg_see.sam import Prompt
from mmseg_see.utils.images import resize
from mmseg_see.utils.masks import read_labels, read_mask

from .common import DEVICE, lay_out, load, row, table

COLUMNS = ('Set', 'Stock IoU', 'IoU', 'Boundary IoU', 'Pieces', 'Trust', 'Its rank correlation')
ACCEPTED = ('Accepted under .5', 'Accepted above .8')


def run(descriptions: list[Path], count: int | None) -> None:
    table(*COLUMNS, *ACCEPTED, 'With classes: stock, ours', 'IoU by class or object')
    for description in descriptions:
        name, kind, *last = str(description).split(':')
        data, first = Path(name), int(last[0]) if last else count
        samples = load(data, kind, first)
        with tempfile.TemporaryDirectory() as root:
            folder = lay_out(samples, Path(root))
            classes = samples[0].classes if len(samples[0].classes) > 2 else ()
            reading = apis.ReadOptions(classes=classes)
            rows = apis.label(folder / 'images', folder / kind, folder / 'out', reading=reading)
            truths = {sample.name: sample for sample in load(data, 'masks', first)}
            scores, parts = _score(samples, truths, data, folder / 'out')
        stock, iou, boundary, pieces, *with_classes = np.transpose(list(scores.values()))
        by_name = {x.name: (x.trust, x.accepted) for x in rows}
        trust, accepted = np.transpose([by_name[name] for name in scores])
        shares = [f'{int(accepted[x].sum())} of {x.sum()}' for x in (iou < 0.5, iou > 0.8)]
        means = [f'{x.mean():.3f}' for x in (stock, iou, boundary)]
        each = ', '.join(f'{part} {np.mean(ious):.2f}' for part, ious in sorted(parts.items()))
        title = f'{data.parent.name} {kind}, {len(scores)}'
        rank = f'{spearmanr(trust, iou)[0]:.2f}'
        both = ', '.join(f'{x.mean():.3f}' for x in with_classes)
        means += [f'{pieces.mean():.1f}', f'{trust.mean():.3f}']
        row(title, *means, rank, *shares, both, each)


def _score(
    samples: list[Sample], truths: dict[str, Sample], data: Path, out: Path
) -> tuple[dict[str, list[float]], dict[str, list[float]]]:
    """Of the images with a marked object: by image, and by class or object."""
    scores, parts, stock = {}, defaultdict(list), StockSam()
    for sample in samples:
        if not sample.read_annotation().objects:
            continue
        real = truths[sample.name].read_annotation().draw(sample.size)
        known, file = real != UNLABELLED, f'{sample.name}.png'
        truth, mask = known & (real != BACKGROUND), read_mask(out / 'masks' / file)
        pieces = cv2.connectedComponents(mask.view(np.uint8))[0] - 1
        theirs = stock(sample)
        ious = [mask_iou(x & known, truth) for x in (theirs > 0, mask)]
        scores[sample.name] = [*ious, boundary_iou(mask & known, truth), pieces]
        if len(sample.classes) > 2:
            ours = read_labels(out / 'classes' / file)
            renumbered = np.array([truths[sample.name].classes.index(x) for x in sample.classes])
            scores[sample.name] += [label_iou(renumbered[x], real) for x in (theirs, ours)]
            for index, name in enumerate(truths[sample.name].classes):
                if index and (real == index).any():
                    found = known & (ours == sample.classes.index(name))
                    parts[name].append(mask_iou(found, real == index))
        if (data / 'objects').is_dir():
            for value, iou in _by_object(mask, read_labels(data / 'objects' / file)).items():
                parts[f'object {value}'].append(iou)
    return scores, parts


def _by_object(mask: np.ndarray, objects: np.ndarray) -> dict[int, float]:
    """Each object is held against all pieces of the mask that touch it."""
    pieces = cv2.connectedComponents(mask.view(np.uint8))[1]
    truths = {value: objects == value for value in range(1, int(objects.max()) + 1)}
    return {v: mask_iou(mask & np.isin(pieces, np.unique(pieces[x])), x) for v, x in truths.items()}


class StockSam:
    """A call at 1024 pixels for each object, with nine points of a stroke; SAM's best mask."""

    def __init__(self) -> None:
        embedder = label_settings({'sam.size': 1024}).build_embedder(DEVICE)
        assert embedder is not None
        self.embedder = embedder

    def __call__(self, sample: Sample) -> np.ndarray:
        """A label map, with smaller objects on top."""
        annotation, size = sample.read_annotation(), sample.size

        def along(strokes: np.ndarray) -> np.ndarray:
            return to_points(spread_over(strokes, 3), size)

        strokes = annotation.draw_regions(size) == BACKGROUND
        background = np.vstack([annotation.background_clicks, along(strokes)])
        embeddings = self.embedder.embed(photo_of(sample), [View()])
        found = []
        for item in annotation.objects:
            points = np.vstack([item.clicks, along(annotation.strokes_of(item, size))])
            prompt = Prompt(points, background, item.box)
            logits, scores = self.embedder.model.decode(embeddings, [prompt])
            mask = resize(logits[0, 1 + scores[0, 1:].argmax()].cpu().numpy(), size) > 0
            found.append((mask, item.category))
        labels = np.zeros(size, np.uint8)
        for mask, category in sorted(found, key=lambda pair: -pair[0].sum()):
            labels[mask] = category
        return labels
