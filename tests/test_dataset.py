"""The data set, its pipeline and its sampler."""

import shutil

import numpy as np
import pytest
import torch
from helpers import CLASSES, labelme, photo, rectangle, save, two_squares, write_json
from mmengine.dataset import DefaultSampler
from mmengine.registry import init_default_scope

from mmseg_see import apis
from mmseg_see.datasets import LabelledInEveryBatchSampler, SEEDataset
from mmseg_see.datasets.stock import attach_pool
from mmseg_see.datasets.transforms import POOL_FIELDS
from mmseg_see.pseudo_labels.label import Label
from mmseg_see.pseudo_labels.store import LabelStore
from mmseg_see.utils.errors import InputError
from mmseg_see.utils.masks import read_mask

LOAD, ANNOTATE, PACK = (
    {'type': t} for t in ('LoadImageFromFile', 'LoadAnnotations', 'PackSegInputs')
)
RESIZE = {'type': 'Resize', 'scale': (100, 70), 'keep_ratio': False}
AUGMENT = [
    {'type': 'RandomFlip', 'prob': 0.7, 'direction': ['horizontal', 'vertical']},
    {'type': 'RandomRotate', 'prob': 0.8, 'degree': 40},
    {'type': 'RandomCrop', 'crop_size': (56, 80)},
]


@pytest.fixture(autouse=True)
def _scope():
    init_default_scope('mmseg')


@pytest.fixture(scope='module')
def many(tmp_path_factory):
    root = tmp_path_factory.mktemp('many')
    for index in range(64):
        save(root / f'train/images/{index}.png', photo((12, 16), index))
        save(root / f'train/masks/{index}.png', rectangle((12, 16), (2, 8), (2, 8)))
    return root


@pytest.mark.parametrize('head', [[LOAD, RESIZE, ANNOTATE], [LOAD, ANNOTATE, RESIZE]])
def test_labels_stay_aligned_through_augmentations(tmp_path, head):
    size = (120, 200)
    mask = rectangle(size, (20, 70), (30, 110))
    scribble = np.zeros(size, np.uint8)
    scribble[45, 45:95], scribble[100, 20:180] = 1, 2
    save(tmp_path / 'images/a.png', np.dstack([mask.astype(np.uint8) * 200 + 50] * 3))
    save(tmp_path / 'scribbles/a.png', scribble)
    dataset = SEEDataset(tmp_path, annotations='scribbles', pipeline=[*head, *AUGMENT, PACK])
    dataset.label_store = LabelStore(tmp_path / 'pool')
    label = torch.tensor(mask).float()
    labels = [Label.of(share[None]) for share in (label, label * 0, 1 - label)]
    dataset.label_store.write(dataset.samples[0].key, labels, [True, False, True])
    np.random.seed(0)
    for _ in range(20):
        item = dataset[0]
        shade, sample = item['inputs'][0], item['data_samples']
        same, inverse = sample.pseudo_labels.data  # the rejected label is left out
        inside = same != 255
        assert ((same == 254) == (shade > 150))[inside].float().mean() > 0.96
        assert torch.equal(same[inside], 254 - inverse[inside])
        assert (shade[~inside] < 100).all()  # corners that rotation fills are ignored
        marks = sample.gt_sem_seg.data[0]
        assert (marks == 1).any() and (shade[marks == 1] > 150).all()
        assert (shade[marks == 0] < 150).all()
        assert not sample.has_mask


@pytest.mark.parametrize('first', [[], [{'type': 'Pad', 'size': (140, 100)}]])
def test_pseudo_classes_stay_aligned_through_augmentations(tmp_path, first):
    classes = 1 + rectangle((70, 100), (10, 40), (5, 60)).astype(np.uint8)
    save(tmp_path / 'images/a.png', np.dstack([classes * 100] * 3))
    write_json(tmp_path / 'points/a.json', labelme(('red', 'point', [[90, 60]])))
    pipeline = [LOAD, ANNOTATE, *first, *AUGMENT, PACK]
    dataset = SEEDataset(
        tmp_path, annotations='points', pipeline=pipeline, metainfo={'classes': CLASSES}
    )
    (sample,) = attach_pool(dataset, store := LabelStore(tmp_path / 'pool'))
    labels = [Label(torch.ones(70, 100), torch.tensor(x)) for x in (3 - classes, classes)]
    store.write(sample.key, labels, [False, True])
    np.random.seed(0)
    for _ in range(20):
        item = dataset[0]
        (codes,), (moved,) = (item['data_samples'].get(field).data for field in POOL_FIELDS)
        shown = (item['inputs'][0] / 100).round()
        assert (torch.where(codes == 255, 0, moved) == shown).float().mean() > 0.96


def test_an_image_without_an_object_is_a_full_empty_mask(tmp_path):
    for name, label in (('a', 'crab'), ('b', 'background')):
        save(tmp_path / f'images/{name}.png', photo())
        write_json(tmp_path / f'points/{name}.json', labelme((label, 'point', [[10, 10]])))
    dataset = SEEDataset(tmp_path, annotations='points', pipeline=[LOAD, RESIZE, ANNOTATE, PACK])
    clicked, empty = (item['data_samples'] for item in dataset)
    assert not clicked.has_mask and int((clicked.gt_sem_seg.data == 1).sum()) == 13
    assert empty.has_mask and not empty.gt_sem_seg.data.any()


def test_metainfo_names_the_classes_and_without_it_there_is_one(tmp_path):
    save(tmp_path / 'images/a.png', photo())
    clicks = ('blue', 'point', [[10, 10]]), ('red', 'point', [[50, 40]])
    write_json(tmp_path / 'points/a.json', labelme(*clicks))

    def clicked(**metainfo):
        dataset = SEEDataset(
            tmp_path, annotations='points', pipeline=[LOAD, ANNOTATE, PACK], metainfo=metainfo
        )
        assert len(dataset.metainfo['palette']) == len(dataset.metainfo['classes'])
        return dataset[0]['data_samples'].gt_sem_seg.data[0, [10, 40], [10, 50]].tolist()

    assert clicked() == clicked(classes=['background', 'thing']) == [1, 1]
    assert clicked(classes=CLASSES) == [2, 1]
    assert clicked(classes=['soil', 'blue', 'green', 'red']) == [1, 3]
    with pytest.raises(InputError, match=r'classes blue.*metainfo lacks'):
        clicked(classes=['background', 'red', 'green'])
    for forgotten in (['red', 'blue', 'green'], ['red', 'blue']):
        with pytest.raises(InputError, match='first class is the background'):
            clicked(classes=forgotten)


@pytest.mark.parametrize('annotations', ['masks', 'scribbles'])
def test_a_background_of_another_name_shifts_no_class(tmp_path, annotations):
    arrays = dict(zip(('images', 'masks', 'scribbles'), two_squares(0), strict=True))
    for folder, array in arrays.items():
        save(tmp_path / folder / 'a.png', array)
    metainfo = {'classes': ('soil', 'crop', 'weed')}
    (sample,) = SEEDataset(tmp_path, annotations=annotations, metainfo=metainfo).samples
    assert np.array_equal(sample.read_annotation().draw(sample.size), arrays[annotations])


def test_clicks_and_thin_strokes_survive_shrinking(tmp_path):
    save(tmp_path / 'images/a.jpg', photo((1500, 2000)))
    write_json(tmp_path / 'points/a.json', labelme(('a', 'point', [[1999, 1499]])))
    scribble = np.zeros((1500, 2000), np.uint8)
    scribble[701, 100:900] = 2
    save(tmp_path / 'scribbles/a.png', scribble)
    resize = {**RESIZE, 'scale': (352, 352)}
    for head in ([LOAD, resize, ANNOTATE], [LOAD, ANNOTATE, resize]):
        dataset = SEEDataset(tmp_path, annotations=['points', 'scribbles'], pipeline=[*head, PACK])
        assert dataset[0]['data_samples'].gt_sem_seg.data.unique().tolist() == [0, 1, 255]


def test_the_split_is_seeded_and_nested(many):
    def labelled(fraction, seed=0):
        samples = SEEDataset(many, labelled_fraction=fraction, split_seed=seed).samples
        return {sample.name for sample in samples if sample.kind == 'mask'}

    assert (len(labelled(1 / 8)), len(labelled(1 / 16))) == (8, 4)
    assert labelled(1 / 16) < labelled(1 / 8) == labelled(1 / 8) != labelled(1 / 8, seed=1)


def test_withheld_masks_are_never_opened(many, tmp_path):
    root = shutil.copytree(many, tmp_path / 'copy')
    for sample in SEEDataset(root, labelled_fraction=1 / 8).samples:
        if sample.kind == 'unlabelled':
            (root / f'train/masks/{sample.name}.png').write_bytes(b'not an image')
    dataset = SEEDataset(root, labelled_fraction=1 / 8, pipeline=[LOAD, ANNOTATE, PACK])
    assert sum(bool((item['data_samples'].gt_sem_seg.data != 255).any()) for item in dataset) == 8


@pytest.mark.parametrize('world_size', [1, 3])
@pytest.mark.parametrize('batch_size', [2, 12])
def test_every_batch_has_labelled_images(many, world_size, batch_size):
    dataset = SEEDataset(many, labelled_fraction=1 / 16)
    labelled = {i for i, sample in enumerate(dataset.samples) if sample.kind == 'mask'}
    seen = set()
    for rank in range(world_size):
        sampler = DefaultSampler(dataset, seed=0)
        sampler.rank, sampler.world_size = rank, world_size
        batches = LabelledInEveryBatchSampler(sampler, batch_size)
        first = list(batches)
        assert len(first) == len(batches)
        assert all(len(batch) == batch_size and labelled & set(batch) for batch in first)
        seen.update(*first)
        sampler.set_epoch(1)
        assert list(batches) != first
        batches.labelled_only = True
        assert all(set(batch) <= labelled for batch in batches)
    assert seen == set(range(64))


def test_release_layouts_and_several_test_sets(data, tmp_path, monkeypatch):
    logged = []
    monkeypatch.setattr(
        'mmseg_see.datasets.dataset.print_log', lambda text, *_: logged.append(text)
    )
    shutil.copytree(data / 'train/images', tmp_path / 'TrainDataset/Imgs')
    shutil.copytree(data / 'train/scribbles', tmp_path / 'TrainDataset/Scribble')
    for name in ('CAMO', 'NC4K'):
        shutil.copytree(data / 'test/images', tmp_path / f'TestDataset/{name}/Imgs')
        shutil.copytree(data / 'train/masks', tmp_path / f'TestDataset/{name}/GT')
    (tmp_path / 'TrainDataset/list.txt').write_bytes(b'\xef\xbb\xbf001\r\n\r\n005.png \r\n')
    listed = SEEDataset(tmp_path, annotations='scribbles', ann_file='list.txt')
    assert [sample.name for sample in listed.samples] == ['001', '005']
    test = SEEDataset(tmp_path, 'test', expected_sets=['CAMO', 'CHAMELEON'])
    assert [info['set_name'] for info in test.data_list] == ['CAMO'] * 4 + ['NC4K'] * 4
    assert 'lacks the test sets CHAMELEON' in ''.join(logged)
    assert len(SEEDataset(tmp_path, 'val')) == 0
    with pytest.raises(InputError, match='It has Imgs, Scribble'):
        SEEDataset(tmp_path, annotations='points')
    (tmp_path / 'TestDataset/CAMO/GT/002.png').unlink()
    with pytest.raises(InputError, match=r'002\.png: has no mask'):
        SEEDataset(tmp_path, 'test')


@pytest.mark.parametrize('kind', ['points', 'scribbles', 'boxes'])
def test_simulated_annotations_are_seeded_and_true(data, tmp_path, kind):
    masks = shutil.copytree(data / 'train/masks', tmp_path / 'masks')
    save(masks / '000.png', np.zeros((96, 128), bool))
    save(masks / '001.png', np.ones((96, 128), bool))
    save(masks / '002.png', rectangle((96, 128), (0, 1), (0, 2)))

    def simulated(seed):
        folder = apis.simulate(masks, kind, tmp_path / 'out', seed=seed)
        return SEEDataset(images=str(data / 'train/images'), annotations=str(folder)).samples

    keys = [[sample.key for sample in simulated(seed)] for seed in (0, 1, 0)]
    assert keys[0] == keys[2] and (keys[0] != keys[1] or kind == 'boxes')
    for sample in simulated(0):
        drawn, mask = (
            sample.read_annotation().draw(sample.size),
            read_mask(masks / sample.path.name),
        )
        assert np.array_equal(drawn[drawn != 255], mask[drawn != 255])
        assert kind == 'boxes' or (drawn == 1).any() == mask.any()
