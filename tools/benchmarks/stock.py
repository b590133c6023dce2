"""The scripts that people would write without this project: ``stock.py NAME ARGUMENTS...``.

Each runs in a process of its own and imports only what it needs, as theirs would.
"""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image


def label(images: str, points: str, out: str) -> None:
    """One call of transformers' SAM 2.1 tiny per image, as on its model card."""
    import torch
    from transformers import Sam2Model, Sam2Processor

    name = 'facebook/sam2.1-hiera-tiny'
    model, processor = Sam2Model.from_pretrained(name), Sam2Processor.from_pretrained(name)
    for path in Path(images).iterdir():
        shapes = json.loads(Path(points, f'{path.stem}.json').read_bytes())['shapes']
        inputs = processor(
            images=Image.open(path).convert('RGB'),
            input_points=[[[shape['points'][0] for shape in shapes]]],
            input_labels=[[[int(shape['label'] != 'background') for shape in shapes]]],
            return_tensors='pt',
        )
        with torch.inference_mode():
            answer = model(**inputs)
        (masks,) = processor.post_process_masks(answer.pred_masks, inputs['original_sizes'])
        _save(masks[0, answer.iou_scores.argmax()].numpy(), Path(out), path)


def predict(checkpoint: str, images: str, out: str) -> None:
    """MMSeg's own inference on the same network."""
    import mmseg_see  # noqa: F401  (its layers)

    # isort: split
    from mmseg.apis import inference_model, init_model

    model = init_model(str(Path(checkpoint).with_suffix('.py')), checkpoint, device='cpu')
    for path in Path(images).iterdir():
        result = inference_model(model, str(path))
        _save(result.pred_sem_seg.data[0].numpy(), Path(out, 'masks'), path)
        _save(result.seg_logits.data[0].numpy(), Path(out, 'probabilities'), path)


def evaluate(predictions: str, masks: str) -> None:
    """The same measures from PySODMetrics."""
    import py_sod_metrics as sod

    both = {'with_dynamic': True, 'with_adaptive': True}
    handlers = {
        'f': sod.FmeasureHandler(**both, beta=0.3),
        'iou': sod.IOUHandler(**both),
        'dice': sod.DICEHandler(**both),
    }
    meters = [sod.MAE(), sod.Smeasure(), sod.Emeasure(), sod.WeightedFmeasure()]
    meters.append(sod.FmeasureV2(handlers))
    for path in Path(masks).iterdir():
        files = Path(predictions, f'{path.stem}.png'), path
        pair = [np.asarray(Image.open(file).convert('L')) for file in files]
        for meter in meters:
            meter.step(*pair)
    print([meter.get_results() for meter in meters])


def _save(shares: np.ndarray, folder: Path, image: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray((shares * 255).astype(np.uint8)).save(folder / f'{image.stem}.png')


if __name__ == '__main__':
    globals()[sys.argv[1]](*sys.argv[2:])
