"""The whole product in a few minutes, on generated data."""

import json
import logging
from pathlib import Path

import numpy as np

from ..annotations import ReadOptions, survey
from ..checkpoints.format import POOL_KEY, read_checkpoint
from ..demo.camouflage import write_data_set
from ..engine.progress_hook import QUIET
from ..outputs.folder import claim
from ..pseudo_labels.store import LabelStore
from ..review import pictures
from ..utils.files import PathLike
from ..utils.hardware import Device
from ..utils.images import encode_image, read_rgb
from ..utils.masks import read_mask
from .configs import FAST_RECIPE
from .evaluating import evaluate
from .predicting import predict
from .training import train

TRAIN_IMAGES, TEST_IMAGES, SHOWN = 48, 24, 3
SCHEDULE = {
    'train_dataloader.dataset.annotations': 'scribbles',
    'train_dataloader.batch_size': 4,
    'train_cfg.max_epochs': 10,
    'default_hooks.checkpoint.interval': 10,
    **QUIET,
}
RUNS: dict[str, dict[str, object]] = {
    'see': {'default_hooks.pseudo_label.burn_in': 7, 'default_hooks.pseudo_label.interval': 10},
    'scribbles_only': {'default_hooks.pseudo_label': None},
}
logger = logging.getLogger('mmseg_see')


def demo(out: PathLike = 'work_dirs/demo', *, device: Device = None) -> dict[str, dict[str, float]]:
    """Train from simulated scribbles with and without SAM; score both on unseen images.

    Writes the data, both runs, ``scores.json`` and the picture ``demo.png`` into ``out``.
    """
    with claim(out, ['data', *RUNS, 'scores.json', 'demo.png']) as folder:
        write_data_set(folder.path / 'data', TRAIN_IMAGES, TEST_IMAGES)
        runs = {name: _train_and_score(folder.path, name, device) for name in RUNS}
        scores = {name: row for name, (_, row) in runs.items()}
        folder.write('scores.json', json.dumps(scores, indent=2))
        folder.write('demo.png', encode_image(_picture(folder.path, runs['see'][0]), '.png'))
    return scores


def _train_and_score(folder: Path, name: str, device: Device) -> tuple[Path, dict[str, float]]:
    logger.info(f'Training "{name}" on {TRAIN_IMAGES} images with simulated scribbles')
    data, run, options = folder / 'data', folder / name, SCHEDULE | RUNS[name]
    checkpoint = train(FAST_RECIPE, run, data_root=data, size=140, options=options, device=device)
    assert checkpoint is not None
    predict(checkpoint, data / 'test' / 'images', run / 'test', device=device)
    (scores,) = evaluate(run / 'test' / 'probabilities', data / 'test' / 'masks').values()
    return checkpoint, scores


def _picture(folder: Path, checkpoint: Path) -> np.ndarray:
    data = folder / 'data'
    scribbles = [(data / 'train' / 'scribbles', ReadOptions())]
    samples = survey(data / 'train' / 'images', scribbles, lambda found: found[:SHOWN]).samples
    pool = LabelStore(folder / 'see' / 'shown_labels')
    pool.unpack(read_checkpoint(checkpoint)[POOL_KEY], [sample.key for sample in samples])
    rows = []
    for sample in samples:
        image, file = sample.read_image(), sample.path.name
        unseen = read_rgb(data / 'test' / 'images' / file)
        labels = pool.read(sample.key)
        rows.append(
            {
                'training image': image,
                'simulated scribble': pictures.with_annotation(image, sample.read_annotation()),
                'pseudo-label': pictures.with_mask(image, labels[0].decided()) if labels else image,
                'unseen image': unseen,
                'prediction': pictures.with_mask(
                    unseen, read_mask(folder / 'see' / 'test' / 'masks' / file)
                ),
            }
        )
    return pictures.sheet(rows)
