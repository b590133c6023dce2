"""One choice of device. Only torch's answers about the hardware are made up."""

import mmengine.device.utils
import pytest
import torch
from helpers import HOOK, SAM, TINY_VIT, train_tiny

from mmseg_see import apis
from mmseg_see.engine.ranks import is_first_rank
from mmseg_see.utils import hardware
from mmseg_see.utils.errors import InputError


@pytest.fixture
def gpu(monkeypatch):
    def install(capability=(8, 6), built=('sm_80',)):
        monkeypatch.setattr(torch.cuda, 'is_available', lambda: True)
        monkeypatch.setattr(torch.cuda, 'device_count', lambda: 2)
        monkeypatch.setattr(torch.cuda, 'get_device_capability', lambda _: capability)
        monkeypatch.setattr(torch.cuda, 'get_arch_list', lambda: list(built))

    return install


@pytest.mark.skipif(torch.cuda.is_available(), reason='a GPU would be chosen')
def test_a_mac_trains_on_its_cpu_unless_asked(data, tmp_path, monkeypatch):
    with pytest.raises(InputError, match='--device cpu'):
        hardware.choose_device('cuda')
    monkeypatch.setattr(torch.backends.mps, 'is_available', lambda: True)
    monkeypatch.setattr(mmengine.device.utils, 'DEVICE', 'mps')  # as it would have found
    assert (hardware.choose_device().type, hardware.choose_device('mps').type) == ('cpu', 'mps')
    assert train_tiny(data, tmp_path, {HOOK: None, 'train_cfg.max_epochs': 1}).exists()
    assert mmengine.device.get_device() == 'mps'


def test_one_choice_serves_the_runner_sam_and_the_estimate(data, tmp_path, monkeypatch):
    """A part that chose for itself would be told of a GPU that is not there."""
    choose = hardware.choose_device
    monkeypatch.setattr(hardware, 'choose_device', lambda wanted=None: choose(wanted or 'cuda:99'))
    monkeypatch.setattr(mmengine.device.utils, 'DEVICE', 'cuda')
    options = TINY_VIT | {'sam': SAM | {'size': 128}}
    options |= {'judge.tau_a': None, 'judge.tau_r': None, 'sam_views.count': 1}
    train = data / 'train/images', data / 'train/scribbles'
    assert apis.fit(*train, tmp_path, epochs=1, size=56, options=options, device='cpu').exists()


@pytest.mark.parametrize(
    ('capability', 'built', 'runs'),
    [
        ((8, 6), ['sm_75', 'sm_80'], True),
        ((12, 0), ['sm_90', 'compute_90'], True),
        ((10, 0), ['sm_90a', 'sm_100'], True),
        ((9, 4), ['gfx942'], True),
        ((6, 1), ['sm_75', 'compute_90'], False),
        ((12, 0), ['sm_80', 'sm_90'], False),
    ],
)
def test_a_gpu_needs_kernels(gpu, capability, built, runs):
    gpu(capability, built)
    if runs:
        assert hardware.choose_device().type == 'cuda'
    else:
        with pytest.raises(InputError, match=r'no kernels for this GPU.*--device cpu'):
            hardware.choose_device()
    assert hardware.choose_device('cpu').type == 'cpu'


@pytest.mark.parametrize(('name', 'reason'), [('cuda:2', 'finds 2 GPUs'), ('gpu', 'use cpu, cuda')])
def test_a_wrong_device_is_named(gpu, name, reason):
    gpu()
    with pytest.raises(InputError, match=reason):
        hardware.choose_device(name)


def test_free_memory_is_asked_of_a_numbered_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, 'mem_get_info', {0: (800, 0), 1: (400, 0)}.__getitem__)
    for name in ('memory_reserved', 'memory_allocated'):
        monkeypatch.setattr(torch.cuda, name, lambda _: 0)
    assert [hardware.batch_that_fits(torch.device(x), 100) for x in ('cuda', 'cuda:1')] == [4, 2]


@pytest.mark.parametrize(
    ('launcher', 'variable'),
    [('pytorch', 'RANK'), ('slurm', 'SLURM_PROCID'), ('mpi', 'OMPI_COMM_WORLD_RANK')],
)
def test_one_rank_locks_the_work_folder(monkeypatch, launcher, variable):
    for rank in '01':
        monkeypatch.setenv(variable, rank)
        assert (is_first_rank(launcher), is_first_rank('none')) == (rank == '0', True)
