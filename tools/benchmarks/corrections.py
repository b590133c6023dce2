"""What one more simulated click gains on the least trusted tenth, and on any tenth."""

import json
import tempfile
from pathlib import Path

import numpy as np

from mmseg_see import apis
from mmseg_see.evaluation.measures import mask_iou
from mmseg_see.pseudo_labels.geometry import distance_to
from mmseg_see.utils.masks import read_mask

from .common import annotation_file, lay_out, load, row, table, true_masks


def run(folders: list[Path], count: int | None) -> None:
    data = folders[0]
    samples, truths = load(data, 'points', count), true_masks(data, count)
    clicks = {s.name: json.loads(annotation_file(s).read_bytes()) for s in samples}
    with tempfile.TemporaryDirectory() as name:
        folder = lay_out(samples, Path(name))

        def label(extra: dict[str, tuple[int, int]]) -> tuple[list, dict[str, np.ndarray]]:
            for name, document in clicks.items():
                shapes = list(document['shapes'])
                if name in extra:
                    x, y = extra[name]
                    side = 'foreground' if truths[name][y, x] else 'background'
                    shapes.append({'label': side, 'shape_type': 'point', 'points': [[x, y]]})
                (folder / 'points' / f'{name}.json').write_text(json.dumps({'shapes': shapes}))
            rows = apis.label(folder / 'images', folder / 'points', folder / 'out')
            return rows, {name: read_mask(folder / 'out/masks' / f'{name}.png') for name in clicks}

        ranked, before = label({})
        places = {
            'at the ring in the report': {
                r.name: (r.click_x, r.click_y) for r in ranked if r.click_x is not None
            },
            'amid the largest error': {name: amid(before[name] != truths[name]) for name in clicks},
        }
        table('One more click', 'IoU gain, least trusted tenth', 'Random tenth', 'Ratio')
        for place, extra in places.items():
            after = label(extra)[1]
            gains = [
                mask_iou(after[r.name], truths[r.name]) - mask_iou(before[r.name], truths[r.name])
                for r in ranked
            ]
            # The quick teacher stays as it is, so the mean is a random tenth's expectation.
            worst, anywhere = np.mean(gains[: len(gains) // 10]), np.mean(gains)
            ratio = f'{worst / anywhere:.1f}x' if anywhere > 0 else ''
            row(place, f'{worst:.3f}', f'{anywhere:.3f}', ratio)


def amid(error: np.ndarray) -> tuple[int, int]:
    depth = distance_to(np.pad(~error, 1, constant_values=True))[1:-1, 1:-1]
    y, x = np.unravel_index(depth.argmax(), depth.shape)
    return int(x), int(y)
