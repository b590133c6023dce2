"""Checkpoints are read as torch would read them, but never by ``torch.load``."""

import pickle
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import REPOSITORY
from mmengine.logging import MessageHub
from torch import nn

from mmseg_see.checkpoints.format import FORMAT_VERSION, VERSION_KEY, read_checkpoint
from mmseg_see.utils.errors import InputError
from mmseg_see.utils.torch_files import read_torch_file
from mmseg_see.utils.weights import read_weights

TORCH_LOAD = torch.load


@pytest.fixture(autouse=True)
def _no_torch_load(monkeypatch):
    monkeypatch.delattr(torch, 'load')


@pytest.fixture(params=['zip', 'legacy'])
def saved(request, tmp_path):
    def save(value):
        torch.save(value, tmp_path / 'a.pth', _use_new_zipfile_serialization=request.param == 'zip')
        return tmp_path / 'a.pth'

    return save


class Calls:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


def assert_same(read, expected):
    if isinstance(expected, torch.Tensor):
        assert (read.dtype, read.stride()) == (expected.dtype, expected.stride())
        assert torch.equal(read, expected)
        return
    assert type(read) is type(expected)
    if isinstance(expected, dict):
        assert_same(list(read.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for pair in zip(read, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray):
        assert np.array_equal(read, expected)
    else:
        assert read == expected


def test_values_come_back_as_saved(saved):
    grid = torch.randn(2, 3, 4, 5)
    dtypes = [torch.bool, torch.uint8, torch.int64, torch.half, torch.bfloat16, torch.double]
    value = {
        'layouts': [grid.to(memory_format=torch.channels_last), grid[1, :, 1::2], grid.mT],
        'edges': [torch.tensor(3), torch.empty(0, 3), torch.ones(1).expand(4), nn.Parameter(grid)],
        'dtypes': [grid.to(dtype) for dtype in dtypes],
        'numpy': [np.float64(0.5), np.int32(3), np.str_('a'), np.eye(2, 3).T, np.empty(0)],
        'swapped': np.arange(3, dtype='>i4'),
        'plain': (None, b'\xff', 'é', {1}, Counter([8, 8]), torch.Size([2]), torch.half),
    }
    assert_same(read_torch_file(saved(value)), value)


def test_tensors_share_what_they_shared_and_leave_the_file_alone(saved):
    whole = torch.zeros(6)
    path = saved({'whole': whole, 'part': whole[2:], 'other': torch.zeros(6)})
    before, state = path.read_bytes(), read_weights(path)
    state['part'] += 1
    assert state['whole'].tolist() == [0, 0, 1, 1, 1, 1] and not state['other'].any()
    assert path.read_bytes() == before


@pytest.mark.skipif(not Path('/proc/self/maps').exists(), reason='needs Linux')
def test_tensors_are_mapped_and_not_copied(tmp_path):
    torch.save({'weight': torch.ones(5000)}, tmp_path / 'a.pth')
    tensor = read_weights(tmp_path / 'a.pth')['weight']
    lines = Path('/proc/self/maps').read_text().splitlines()
    (line,) = (line for line in lines if line.endswith(str(tmp_path / 'a.pth')))
    start, end = (int(address, 16) for address in line.split()[0].split('-'))
    assert start <= tensor.data_ptr() < end


def test_a_stock_mmengine_checkpoint_can_be_resumed(saved):
    hub, model = MessageHub('saved'), nn.BatchNorm1d(2)
    hub.update_scalar('train/loss', 0.5)
    hub.update_info('best_score', np.float64(0.75))
    stored = {'meta': {'config': 'x = 1'}, 'state_dict': model.state_dict()}
    checkpoint = read_checkpoint(saved({**stored, 'message_hub': hub.state_dict()}))
    assert checkpoint['meta'] == {}
    assert checkpoint['state_dict']._metadata == stored['state_dict']._metadata
    assert list(checkpoint['message_hub']['resumed_keys']) == ['best_score']
    resumed = MessageHub('resumed')
    resumed.load_state_dict(checkpoint['message_hub'])
    assert resumed.get_info('best_score') == 0.75 and not resumed.log_scalars


@pytest.mark.parametrize('name', ['checkpoint.pth', 'export/model.pth'])
def test_files_of_version_1_read_as_torch_reads_them(tmp_path, name):
    with zipfile.ZipFile(REPOSITORY / 'tests/fixtures/version_1.zip') as archive:
        path = archive.extract(name, tmp_path)
    assert_same(read_torch_file(Path(path)), TORCH_LOAD(path, weights_only=True))


@pytest.mark.parametrize('version', range(1, FORMAT_VERSION + 1))
def test_every_version_so_far_opens(saved, version):
    assert read_checkpoint(saved({'meta': {VERSION_KEY: version}}))['meta'] == {
        VERSION_KEY: version
    }


def test_a_newer_version_is_refused(saved):
    with pytest.raises(InputError, match='Upgrade'):
        read_checkpoint(saved({'meta': {VERSION_KEY: FORMAT_VERSION + 1}}))


@pytest.mark.parametrize('read', [read_checkpoint, read_weights])
def test_nothing_but_values_is_built(saved, tmp_path, read):
    proof = tmp_path / 'ran'
    for value in (
        Calls(open, (str(proof), 'w')),
        Calls(getattr, ('text', 'upper')),
        Calls(np.ndarray, ((10**6,),)),
        Calls(bytes, (10**6,)),
        np.array([None]),
        nn.ReLU(),
    ):
        with pytest.raises(InputError, match=r'a\.pth.*could run code'):
            read(saved({'weight': torch.ones(1), 'extra': value}))
    assert not proof.exists()


@pytest.mark.parametrize(
    'layout',
    [(0, (5,), (1,)), (1, (4,), (1,)), (0, (2,), (4,)), (3, (2,), (-1,)), (0, (10**12,), (0,))],
)
def test_sizes_that_the_file_does_not_back_are_refused(saved, layout):
    rebuild, (storage, *_) = torch.ones(4).__reduce_ex__(2)

    def read(*layout):
        return read_weights(saved({'w': Calls(rebuild, (storage, *layout, False, {}))}))['w']

    assert read(1, (3,), (1,)).tolist() == [1, 1, 1]
    with pytest.raises(InputError, match='a tensor'):
        read(*layout)


def test_a_cut_file_is_refused(saved):
    path = saved({'weight': torch.ones(300)})
    whole = path.read_bytes()
    for length in [*range(0, len(whole), 97), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match='damaged'):
            read_checkpoint(path)


def test_a_far_memo_index_is_not_allocated(tmp_path):
    data = pickle.NONE + pickle.LONG_BINPUT + (10**6).to_bytes(4, 'little') + pickle.STOP
    (tmp_path / 'a.pth').write_bytes(data)
    with pytest.raises(InputError, match='LONG_BINPUT'):
        read_checkpoint(tmp_path / 'a.pth')
