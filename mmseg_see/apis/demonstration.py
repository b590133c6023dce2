"""The whole product in a few minutes, on generated data."""

import json
import logging
from pathlib import Path

import numpy as np

from ..annotations import ReadOptions, survey
from ..checkpoints.format import POOL_KEY, read_checkpoint
from ..demo.camouflage import write_data_set
from ..engine.progress_hook import QUIET
from ..pseudo_labels.store import LabelStore
from ..review import pictures
from ..utils.files import PathLike, write_atomically
from ..utils.images import read_rgb, write_image
from ..utils.masks import read_mask
from ..utils.outputs import claim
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


def demo(out: PathLike = 'work_dirs/demo') -> dict[str, dict[str, float]]:
    """Train from simulated scribbles with and without SAM; score both on unseen images.

    Writes the data, both runs, ``scores.json`` and the picture ``demo.png`` into ``out``.
    """
    folder = claim(out, ['data', *RUNS, 'scores.json', 'demo.png'], [])
    data = folder / 'data'
    write_data_set(data, TRAIN_IMAGES, TEST_IMAGES)
    scores, checkpoints = {}, {}
    for name, options in RUNS.items():
        logger.info(f'Training "{name}" on {TRAIN_IMAGES} images with simulated scribbles')
        checkpoint = train(
            FAST_RECIPE, folder / name, data_root=data, size=140, options=SCHEDULE | options
        )
        assert checkpoint is not None
        predict(checkpoint, data / 'test' / 'images', folder / name / 'test')
        (scores[name],) = evaluate(
            folder / name / 'test' / 'probabilities', data / 'test' / 'masks'
        ).values()
        checkpoints[name] = checkpoint
    write_atomically(folder / 'scores.json', json.dumps(scores, indent=2))
    write_image(folder / 'demo.png', _picture(folder, checkpoints['see']))
    return scores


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
                'pseudo-label': pictures.with_mask(image, labels[0].numpy() >= 0.5)
                if labels
                else image,
                'unseen image': unseen,
                'prediction': pictures.with_mask(
                    unseen, read_mask(folder / 'see' / 'test' / 'masks' / file)
                ),
            }
        )
    return pictures.sheet(rows)
