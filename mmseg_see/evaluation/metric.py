"""The measures as an MMEngine metric."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from mmseg.registry import METRICS

from ..models.logits import object_probability
from ..utils.images import write_image
from ..utils.outputs import claim
from .scores import KEYS, Scores
from .tables import format_table


@METRICS.register_module()
class ForegroundMetric(BaseMetric):
    """MAE, S, F, E, Dice and IoU as fractions, at each mask's own resolution.

    With several test sets, ``<set>/S`` is each one's and ``S`` their plain mean.

    Args:
        output_dir: Gets the maps, as ``probabilities/<set>/<name>.png``.
    """

    default_prefix = ''

    def __init__(self, output_dir: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.output_dir = None
        if output_dir is not None:
            self.output_dir = claim(output_dir, ['probabilities'], []) / 'probabilities'

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            probability = object_probability(sample['seg_logits']['data'])
            # Rounded as a saved PNG is, so that `mmseg-see evaluate` agrees.
            prediction = (probability * 255).round().to(torch.uint8).cpu().numpy()
            mask = (sample['gt_sem_seg']['data'][0] == 1).cpu().numpy()
            set_name = sample.get('set_name', '')
            self.results.append((set_name, Scores.of(prediction, mask)))
            if self.output_dir is not None:
                name = sample.get('name') or Path(sample['img_path']).stem
                write_image(self.output_dir / set_name / f'{name}.png', prediction)

    def compute_metrics(self, results: list[tuple[str, Scores]]) -> dict[str, float]:
        by_set = defaultdict(list)
        for name, scores in results:
            by_set[name].append(scores)
        rows = {name: Scores.mean(images).summary() for name, images in by_set.items()}
        print_log('\n' + format_table(rows), 'current')
        metrics = {key: sum(row[key] for row in rows.values()) / len(rows) for key in KEYS}
        return metrics | {
            f'{name}/{key}': row[key] for name, row in rows.items() if name for key in KEYS
        }
