"""The measures as an MMEngine metric."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from mmengine import dist
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from mmseg.registry import METRICS

from ..annotations import BACKGROUND, UNLABELLED
from ..outputs.folder import OutputFolder, claim
from ..utils.errors import InputError
from ..utils.images import encode_image
from ..utils.logits import object_probability
from .scores import KEYS, REPORTED, Scores
from .tables import format_table

Result = tuple[str, Scores, str | Path, bytes]  # an image's set, scores, name and PNG


@METRICS.register_module()
class ForegroundMetric(BaseMetric):
    """MAE, S, F, E, Dice and IoU as fractions, at each mask's own resolution.

    All object classes count as one here; ``IoUMetric`` scores them apart.
    With several test sets, ``<set>/S`` is each one's and ``S`` their plain mean.
    ``found`` is the share of objects found. Images without one give ``falseAlarms``.

    Args:
        output_dir: Gets the maps, as ``probabilities/<set>/<name>.png``.
    """

    default_prefix = ''

    def __init__(self, output_dir: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.output_dir = output_dir
        if output_dir is not None and dist.is_main_process():
            with _claimed(output_dir):  # a refusal should come before the work
                pass

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            probability = object_probability(sample['seg_logits']['data'])
            if not probability.isfinite().all():
                raise InputError('The model predicts NaN; its checkpoint is damaged.')
            # Rounded as a saved PNG is, so that `mmseg-see evaluate` agrees.
            prediction = (probability * 255).round().to(torch.uint8).cpu().numpy()
            truth = sample['gt_sem_seg']['data'][0].cpu().numpy()
            ignored = truth == UNLABELLED
            scores = Scores.of(prediction, (truth != BACKGROUND) & ~ignored, ignored)
            # Only our data set names its images; others give a path.
            name = sample.get('name') or Path(sample['img_path']).absolute().with_suffix('')
            png = self.output_dir and encode_image(prediction, '.png')
            self.results.append((sample.get('set_name', ''), scores, name, png))

    def compute_metrics(self, results: list[Result]) -> dict[str, float]:
        by_set = defaultdict(list)
        for name, scores, _, _ in results:
            by_set[name].append(scores)
        if self.output_dir is not None:  # by this one rank, which can hold the lock
            with _claimed(self.output_dir) as folder:
                stems = _below_common_folder([name for _, _, name, _ in results])
                for (set_name, _, _, png), stem in zip(results, stems, strict=True):
                    folder.write(Path('probabilities', set_name, f'{stem}.png').as_posix(), png)
        rows = {name: Scores.mean(images).summary() for name, images in by_set.items()}
        print_log('\n' + format_table(rows), 'current')
        return _mean_of_sets(list(rows.values())) | {
            f'{name}/{key}': row[key] for name, row in rows.items() if name for key in row
        }


def _mean_of_sets(rows: list[dict[str, float]]) -> dict[str, float]:
    """A set without any object counts only in the false alarms, unless all are such."""
    measured = [row for row in rows if 'meanIoU' in row] or rows
    columns = {
        key: [row[key] for row in (measured if key in KEYS else rows) if key in row]
        for key in REPORTED
    }
    return {key: sum(values) / len(values) for key, values in columns.items() if values}


def _below_common_folder(names: list[str | Path]) -> list[str | Path]:
    """Paths keep their subfolders, which may repeat a stem."""
    folders = [name.parent for name in names if isinstance(name, Path)]
    common = os.path.commonpath(folders) if folders else ''
    return [name.relative_to(common) if isinstance(name, Path) else name for name in names]


@contextmanager
def _claimed(out: str) -> Iterator[OutputFolder]:
    with claim(out, []) as folder:
        if folder.holds('masks'):
            raise InputError(f"{out}: holds another command's masks. Choose another output folder.")
        folder.reserve(['probabilities'])
        yield folder
