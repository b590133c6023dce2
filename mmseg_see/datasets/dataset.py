"""One data set class for every kind of supervision, and for testing."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmengine.dataset import BaseDataset
from mmengine.logging import print_log
from mmseg.registry import DATASETS

from ..annotations import ONE_CLASS, ReadOptions, Sample, Supervision, layout, survey
from ..annotations.names import plain_name
from ..annotations.survey import Source
from ..pseudo_labels.store import LabelStore
from ..utils.errors import InputError, abridge, raise_faults
from ..utils.files import text_digest
from ..utils.masks import class_palette
from .transforms import with_our_readers

AnnotationConfig = str | dict[str, Any]


@DATASETS.register_module()
class SEEDataset(BaseDataset):
    """Images with masks, scribbles, points, boxes or nothing, in any mix.

    Every file is checked when the data set is built. The pipeline is an ordinary MMSeg
    one: its ``LoadImageFromFile``, ``LoadAnnotations`` and ``PackSegInputs`` are served
    by this package's readers, and pseudo-labels pass through it as ``seg_fields``.

    Args:
        data_root: Holds the splits, or is one split's folder. With None, ``images``
            and ``annotations`` are paths, and there is one set.
        split: 'train', 'val' or 'test'. Its subfolders, if any, are separate sets.
        images: The images' folder within a set.
        annotations: 'masks', 'scribbles', 'points', 'boxes', any other folder or
            file within a set, or a dict of ``path`` and ``ReadOptions``; or a list.
        labelled_fraction: Keep the annotations of only this share of the images. The
            others' are never opened.
        split_seed: Chooses that share. The 1/16 is part of the 1/8.
        ann_file: A list of the images to use, one name a line, within a set.
        expected_sets: Sets to name in a warning if they are absent.
        indices: Use only the first so many images, or those at these positions.
        metainfo: Its ``classes`` name the classes, the background first. Without them,
            all objects form one class.
    """

    METAINFO = {  # noqa: RUF012
        'classes': ONE_CLASS,
        'palette': [[0, 0, 0], [255, 64, 64]],
    }

    def __init__(
        self,
        data_root: str | None = None,
        split: str = 'train',
        images: str = 'images',
        annotations: AnnotationConfig | Sequence[AnnotationConfig] = 'masks',
        labelled_fraction: float = 1.0,
        split_seed: int = 0,
        ann_file: str = '',
        expected_sets: Sequence[str] = (),
        pipeline: Sequence[Any] = (),
        indices: int | Sequence[int] | None = None,
        metainfo: dict[str, Any] | None = None,
        lazy_init: bool = False,
    ) -> None:
        if not 0 < labelled_fraction <= 1:
            raise InputError(f'labelled_fraction is {labelled_fraction}; use 0 < f <= 1.')
        self.root = None if data_root is None else Path(data_root).expanduser()
        self.split, self.images = split, images
        single = isinstance(annotations, str | dict)
        self.annotations: Any = [annotations] if single else annotations
        self.labelled_fraction, self.split_seed = labelled_fraction, split_seed
        self.name_list, self.expected_sets, self.subset = (ann_file, expected_sets, indices)
        self.label_store: LabelStore | None = None  # set by PseudoLabelHook
        if metainfo and 'classes' in metainfo and 'palette' not in metainfo:
            metainfo = {
                **metainfo,
                'palette': list(map(list, class_palette(len(metainfo['classes'])))),
            }
        super().__init__(
            metainfo=metainfo,
            serialize_data=False,
            pipeline=with_our_readers(list(pipeline)),
            test_mode=split != 'train',
            lazy_init=lazy_init,
        )

    @property
    def samples(self) -> list[Sample]:
        self.full_init()
        return [info['sample'] for info in self.data_list]

    def find_sets(self) -> dict[str, Path]:
        if self.root is None:
            return {'': Path()}
        return layout.find_sets(self.root, self.split, self.images)

    def load_data_list(self) -> list[dict[str, Any]]:
        sets = self.find_sets()
        if absent := layout.absent_sets(self.expected_sets, list(sets)):
            message = f'{self.root} lacks the {self.split} sets {", ".join(absent)}.'
            print_log(message, 'current', logging.WARNING)
        return [
            {'sample': sample, 'img_path': str(sample.path), 'set_name': name}
            for name, folder in sets.items()
            for sample in self._load_set(folder)
        ]

    def _load_set(self, folder: Path) -> list[Sample]:
        images = layout.require(folder, self.images)
        classes = tuple(self.metainfo['classes'])
        sources = [source_of(folder, config, classes) for config in self.annotations]
        found = survey(
            images, sources, lambda samples: self._choose(samples, folder), first_classes=classes
        )
        objects = [plain_name(name) for name, role in found.roles.items() if role == 'object']
        if plain_name(classes[0]) in objects:
            raise InputError(
                f"{folder}: objects are named {classes[0]!r}, but metainfo's first class is the "
                "background. Put 'background' before it, or give the annotations as "
                f'dict(path=..., background=[{classes[0]!r}]).'
            )
        if unknown := found.classes[len(classes) :]:
            raise InputError(
                f'{folder}: the annotations have the classes {abridge(unknown)}, which the data '
                "set's metainfo lacks. Add them there, or name them as background."
            )
        if self.test_mode:
            bare = [s.path for s in found.samples if s.supervision is not Supervision.COMPLETE]
            raise_faults(found.faults + [f'{path}: has no mask to test on.' for path in bare])
        print_log(f'{images}: {found.require_sound().describe()}', 'current')
        return found.samples

    def _choose(self, samples: list[Sample], folder: Path) -> list[Sample]:
        if self.name_list:
            samples = _listed(samples, folder / self.name_list)
        if isinstance(self.subset, int):
            samples = samples[: self.subset] if self.subset >= 0 else samples[self.subset :]
        elif self.subset is not None:
            samples = [samples[index] for index in self.subset]
        # Ranked by a hash of the name, so the choice survives added and moved files.
        annotated = [sample.name for sample in samples if sample.entries]
        annotated.sort(key=lambda name: text_digest(self.split_seed, name))
        kept = set(annotated[: max(1, round(len(annotated) * self.labelled_fraction))])
        return [s if s.name in kept else replace(s, entries=()) for s in samples]

    def get_data_info(self, idx: int) -> dict[str, Any]:
        self.full_init()
        return {
            **self.data_list[idx],
            'sample_idx': idx,
            'seg_fields': [],
            'label_store': self.label_store,
            'for_scoring': self.test_mode,
        }


def source_of(folder: Path, config: AnnotationConfig, classes: Sequence[str]) -> Source:
    options: dict[str, Any] = {'path': config} if isinstance(config, str) else dict(config)
    role = options.pop('path')
    if role == 'masks':
        options.setdefault('pixels', 'masks')
    if len(classes) == 2:
        options.setdefault('merge_classes', True)
    else:
        # Under any other name, the background would be taken for the first object class.
        options.setdefault('classes', (ONE_CLASS[0], *classes[1:]))
    return layout.require(folder, role), ReadOptions(**options)


def _listed(samples: list[Sample], path: Path) -> list[Sample]:
    try:
        lines = path.read_text(encoding='utf-8-sig').splitlines()
    except (OSError, ValueError) as error:
        raise InputError(f'{path}: not a readable UTF-8 list ({error}).') from error
    by_name = {s.name + suffix: s for s in samples for suffix in ('', s.path.suffix)}
    names = [line.strip().replace('\\', '/') for line in lines if line.strip()]
    if unknown := [name for name in names if name not in by_name]:
        raise InputError(f'{path}: lists images that are not there: {abridge(unknown)}.')
    return list({by_name[name].name: by_name[name] for name in names}.values())
