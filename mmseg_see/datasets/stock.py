"""Connects a label pool to the training set, be it ours or one of MMSeg's own."""

import os
from pathlib import Path
from typing import Any

from mmcv.transforms import BaseTransform, Pad
from mmseg.datasets import BaseSegDataset
from mmseg.datasets.transforms import LoadAnnotations, PackSegInputs

from ..annotations import ReadOptions, Sample, layout, survey
from ..annotations.formats.pixels import PixelFile
from ..pseudo_labels.store import LabelStore
from ..utils.errors import InputError
from ..utils.images import size_of
from ..utils.input_size import InputSize
from ..utils.progress import map_ahead, progress
from .dataset import SEEDataset, source_of
from .transforms import LoadAtScale, PackSEEInputs, PadPseudoLabels, Results, add_pseudo_labels


def attach_pool(dataset: Any, store: LabelStore) -> list[Sample]:
    """Make the data set's pipeline carry the pool's labels; return its images."""
    dataset = unwrapped(dataset)
    if isinstance(dataset, SEEDataset):
        dataset.label_store, samples = store, dataset.samples
    elif isinstance(dataset, BaseSegDataset):
        samples = _attach_to_stock(dataset, store)
    else:
        raise InputError(
            f'PseudoLabelHook needs a SEEDataset or a BaseSegDataset, not {type(dataset).__name__}.'
        )
    steps = dataset.pipeline.transforms
    for index in reversed(range(len(steps))):
        if isinstance(steps[index], Pad):
            steps.insert(index + 1, PadPseudoLabels())
    return samples


def _attach_to_stock(dataset: BaseSegDataset, store: LabelStore) -> list[Sample]:
    if not dataset.metainfo.get('classes'):
        raise InputError("Name the classes in the data set's metainfo, the background first.")
    steps = dataset.pipeline.transforms
    loads = [index for index, step in enumerate(steps) if isinstance(step, LoadAnnotations)]
    if not loads or not isinstance(steps[-1], PackSegInputs):
        raise InputError('The training pipeline needs LoadAnnotations, and PackSegInputs last.')
    if dataset.reduce_zero_label or dataset.label_map or steps[loads[0]].reduce_zero_label:
        raise InputError(
            'SEE needs label maps whose 0 is the background and whose values are the classes: '
            'set reduce_zero_label=False, and list all classes in metainfo.'
        )
    samples = _samples_of(dataset)
    steps.insert(loads[0] + 1, LoadPseudoLabels(samples, store))
    steps[-1] = PackSEEInputs(steps[-1].meta_keys)
    return list(samples.values())


def training_size(dataset: Any) -> InputSize | None:
    """The size that the pipeline brings images to before it crops them, if it says."""
    first = unwrapped(dataset).pipeline.transforms[0]
    return first.input_size if isinstance(first, LoadAtScale) else None


def true_masks(dataset: Any, masks: str) -> dict[Path, Sample]:
    """By image: the samples that hold the masks in a folder, or in the set's of that name."""
    dataset = unwrapped(dataset)
    if isinstance(dataset, SEEDataset):
        sets = {x: layout.require(x, dataset.images) for x in dataset.find_sets().values()}
    else:
        sets = {Path(dataset.data_root or ''): Path(dataset.data_prefix['img_path'])}
    wanted = {Path(dataset.get_data_info(i)['img_path']) for i in range(len(dataset))}
    config = {'path': str(Path(masks).absolute()) if Path(masks).is_dir() else masks}
    classes = dataset.metainfo['classes']
    truths: dict[Path, Sample] = {}
    for folder, images in sets.items():
        found = survey(
            images,
            [source_of(folder, config | {'pixels': 'masks'}, classes)],
            lambda samples: [s for s in samples if s.entries and s.path in wanted],
            first_classes=classes,
        )
        truths |= {sample.path: sample for sample in found.require_sound().samples}
    return truths


class LoadPseudoLabels(BaseTransform):
    """Follows MMSeg's own ``LoadAnnotations``."""

    def __init__(self, samples: dict[str, Sample], store: LabelStore) -> None:
        self.samples, self.store = samples, store

    def transform(self, results: Results) -> Results:
        sample = self.samples[results['img_path']]
        if sample.has_no_object:  # strokes on the background alone stand for all of it
            results['gt_seg_map'] = sample.read_annotation().draw(size_of(results['gt_seg_map']))
        return add_pseudo_labels(results | {'sample': sample, 'label_store': self.store})


def unwrapped(dataset: Any) -> Any:
    """What a ``RepeatDataset`` or the like repeats."""
    while hasattr(dataset, 'dataset'):
        dataset = dataset.dataset
    return dataset


def _samples_of(dataset: BaseSegDataset) -> dict[str, Sample]:
    classes = tuple(dataset.metainfo['classes'])
    reading = ReadOptions(pixels='labels', classes=classes)
    folder = dataset.data_prefix.get('img_path') or '.'
    infos = [dataset.get_data_info(index) for index in range(len(dataset))]

    def inspect(info: dict[str, Any]) -> Sample:
        path = Path(info['img_path'])
        # With its subfolders, which may repeat a stem.
        name = Path(os.path.relpath(path.with_suffix(''), folder)).as_posix()
        entry = PixelFile(Path(info['seg_map_path']), path.stem)
        return Sample(name, path, [(entry, reading)], classes=classes).inspected()

    samples = progress(map_ahead(inspect, infos), 'Checking files', len(infos))
    return {info['img_path']: sample for info, sample in zip(infos, samples, strict=True)}
