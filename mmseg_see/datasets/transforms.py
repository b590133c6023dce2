"""The two ends of a pipeline: reading a sample in, and packing it for the model."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from mmcv.image import impad
from mmcv.transforms import BaseTransform
from mmengine.structures import PixelData
from mmseg.datasets.transforms import PackSegInputs
from mmseg.registry import TRANSFORMS

from ..annotations import UNLABELLED, Sample, Supervision
from ..utils.errors import InputError
from ..utils.images import resize, resize_labels, size_of
from ..utils.input_size import InputSize

Results = dict[str, Any]

# Marks are drawn no finer than this, so that a later Resize cannot lose them.
MARK_GRID = 352
CLICK_RADIUS = 2
POOL_FIELDS = ('pseudo_labels', 'pseudo_classes')


@TRANSFORMS.register_module()
class LoadSEEImage(BaseTransform):
    """As BGR, like MMSeg's loader, but upright and from any kind of image file."""

    def transform(self, results: Results) -> Results:
        image = cv2.cvtColor(results['sample'].read_image(), cv2.COLOR_RGB2BGR)
        return results | {'img': image, 'img_shape': size_of(image), 'ori_shape': size_of(image)}


@TRANSFORMS.register_module()
class LoadSEEAnnotations(BaseTransform):
    """The annotation and the image's accepted pseudo-labels.

    For training they take the image's current size, so a ``Resize`` may come first,
    which is quicker. For scoring the mask keeps its own size.
    """

    def transform(self, results: Results) -> Results:
        sample, size = results['sample'], size_of(results['img'])
        annotation = sample.read_annotation()
        if results['for_scoring']:
            results['ori_shape'] = annotation.frame if annotation.objects else sample.size
            results['gt_seg_map'] = annotation.draw(results['ori_shape'])
            return results
        if 'flip' in results:
            raise InputError('In a pipeline, only Resize may come before LoadAnnotations.')

        grid = (
            size if annotation.is_complete else (min(size[0], MARK_GRID), min(size[1], MARK_GRID))
        )
        drawn = annotation.draw(grid, CLICK_RADIUS)
        if not annotation.is_complete and 'scale_factor' not in results:
            # Marks spread into unlabelled neighbours, to outlast the Resize to come.
            spread = cv2.erode(drawn, np.ones((3, 3), np.uint8))
            drawn = np.where(drawn == UNLABELLED, spread, drawn)
        results['gt_seg_map'] = resize_labels(drawn, size)
        results['seg_fields'].append('gt_seg_map')
        return add_pseudo_labels(results)


@TRANSFORMS.register_module()
class LoadAtScale(BaseTransform):
    """``LoadImageFromFile``, ``Resize`` and ``LoadAnnotations`` in one, for training on crops.

    Decoding a large photo takes longer than a training step, so the results are remembered.

    Args:
        scale: As ``Resize`` takes it, and ``keep_ratio``.
        memory_gb: Images past this much are read anew each time.
    """

    def __init__(
        self, scale: tuple[int, int], keep_ratio: bool = False, memory_gb: float = 1.0
    ) -> None:
        self.input_size = InputSize(scale, keep_ratio)
        self._room = memory_gb * 2**30
        self._kept: dict[Path, tuple[np.ndarray, np.ndarray]] = {}

    def transform(self, results: Results) -> Results:
        sample = results['sample']
        image, drawn = (x.copy() for x in self._kept.get(sample.path) or self._load(sample))
        results |= {'img': image, 'img_shape': size_of(image), 'ori_shape': sample.size}
        return add_pseudo_labels(results | {'gt_seg_map': drawn, 'seg_fields': ['gt_seg_map']})

    def _load(self, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        size = self.input_size(sample.size)
        image = cv2.cvtColor(resize(sample.read_image(), size), cv2.COLOR_RGB2BGR)
        drawn = sample.read_annotation().draw(size, CLICK_RADIUS)
        if (needed := image.nbytes + drawn.nbytes) <= self._room:
            self._kept[sample.path], self._room = (image, drawn), self._room - needed
        return image, drawn


def add_pseudo_labels(results: Results) -> Results:
    """One 2-D field per map, which is the only form that MMSeg's transforms keep aligned."""
    sample = results['sample']
    results['has_mask'] = sample.supervision is Supervision.COMPLETE
    if results['label_store'] is not None:
        labels, accepted, classes = results['label_store'].read_entry(sample.key)
        for field, maps in zip(POOL_FIELDS, (labels, classes), strict=True):
            for slot, values in enumerate([] if maps is None else maps[accepted]):
                results[f'{field}_{slot}'] = resize_labels(values, size_of(results['img']))
                results['seg_fields'].append(f'{field}_{slot}')
    return results


class PadPseudoLabels(BaseTransform):
    """Follows ``Pad``, which skips them: a later flip or crop would shift them off their image."""

    def transform(self, results: Results) -> Results:
        for key in results['seg_fields']:
            if key.startswith(POOL_FIELDS):
                results[key] = impad(
                    results[key], shape=size_of(results['img']), pad_val=UNLABELLED
                )
        return results


@TRANSFORMS.register_module()
class PackSEEInputs(PackSegInputs):
    """Adds the pool's fields as (n, H, W) uint8, and what the loss and metric need to know."""

    def transform(self, results: Results) -> Results:
        packed = super().transform(results)
        sample = packed['data_samples']
        extra = {key: results[key] for key in ('has_mask', 'set_name') if key in results}
        sample.set_metainfo(extra | {'name': results['sample'].name})
        for field in POOL_FIELDS:
            if maps := [results[key] for key in results['seg_fields'] if key.startswith(field)]:
                sample.set_field(PixelData(data=torch.from_numpy(np.stack(maps))), field)
        return packed


OUR_READERS = {
    'LoadImageFromFile': 'LoadSEEImage',
    'LoadAnnotations': 'LoadSEEAnnotations',
    'PackSegInputs': 'PackSEEInputs',
}


def with_our_readers(step: Any) -> Any:
    """Swap our ends into a pipeline config.

    Configs keep MMSeg's names because ``inference_model`` and ``MMSegInferencer`` look
    for them, and because the stock loader would read a 0/255 mask as all "ignore".
    """
    if isinstance(step, list | tuple):
        return [with_our_readers(inner) for inner in step]
    if not isinstance(step, dict):
        return step
    name = OUR_READERS.get(step.get('type', ''))
    if name in ('LoadSEEImage', 'LoadSEEAnnotations'):
        return {'type': name}
    if name:
        return {**step, 'type': name}
    if 'transforms' in step:
        return {**step, 'transforms': with_our_readers(step['transforms'])}
    return step
