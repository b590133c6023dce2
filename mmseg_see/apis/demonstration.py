"""The whole product in a few minutes, on generated data."""

import json
import logging
from pathlib import Path

import numpy as np

from ..annotations import ReadOptions, survey
from ..demo.shapes import CLASSES, write_data_set
from ..outputs.folder import claim
from ..review import pictures
from ..utils.files import PathLike
from ..utils.hardware import Device
from ..utils.images import encode_image, open_image, read_rgb
from .evaluating import evaluate
from .fitting import fit
from .predicting import predict

TRAIN_IMAGES, TEST_IMAGES, EPOCHS = 24, 18, 20
SHOWN = 3
READING = ReadOptions(classes=CLASSES)
logger = logging.getLogger('mmseg_see')


def demo(out: PathLike = 'work_dirs/demo', *, device: Device = None) -> dict[str, dict[str, float]]:
    """Fit a model to simulated clicks on stars and leaves, and score it on unseen images.

    ``out`` gets the data in ``shapes/``, the output of ``fit`` in ``model/``, that of
    ``predict`` in ``predictions/``, ``scores.json`` and the picture ``demo.png``.
    """
    with claim(out, ['shapes', 'model', 'predictions', 'scores.json', 'demo.png']) as folder:
        data, fitted, predicted = (folder.path / x for x in ('shapes', 'model', 'predictions'))
        write_data_set(data, TRAIN_IMAGES, TEST_IMAGES)
        logger.info(f'Fitting a model to {TRAIN_IMAGES} images with simulated clicks')
        images, clicks = data / 'train/images', data / 'train/points'
        model = fit(images, clicks, fitted, epochs=EPOCHS, reading=READING, device=device)
        assert model is not None
        predict(model, data / 'test/images', predicted, device=device)
        (row,) = evaluate(predicted / 'classes', data / 'test/masks', classes=CLASSES).values()
        scores = {'see': row}
        folder.write('scores.json', json.dumps(scores, indent=2))
        folder.write('demo.png', encode_image(_picture(data, fitted, predicted), '.png'))
    return scores


def _picture(data: Path, fitted: Path, predicted: Path) -> np.ndarray:
    """The first images of each split, whatever the model makes of them."""

    def tinted(image: np.ndarray, class_map: Path) -> np.ndarray:
        return pictures.with_mask(image, np.asarray(open_image(class_map)))

    rows = []
    for sample in survey(data / 'train/images', [(data / 'train/points', READING)]).samples[:SHOWN]:
        image, file = sample.read_image(), sample.path.name
        unseen = read_rgb(data / 'test/images' / file)
        rows.append(
            {
                'simulated clicks': pictures.with_annotation(image, sample.read_annotation()),
                'label from them': tinted(image, fitted / 'classes' / file),
                'unseen image': unseen,
                'truth': tinted(unseen, data / 'test/masks' / file),
                'prediction': tinted(unseen, predicted / 'classes' / file),
            }
        )
    return pictures.sheet(rows)
