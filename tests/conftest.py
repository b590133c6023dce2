import importlib.util
import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

import mmseg_see  # noqa: F401
from mmseg_see.demo.camouflage import write_data_set

settings.register_profile(
    'seeded',
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile('seeded')

from helpers import train_tiny  # noqa: E402


@pytest.fixture(scope='session', autouse=True)
def _own_cache(tmp_path_factory):
    os.environ['MMSEG_SEE_CACHE'] = str(tmp_path_factory.mktemp('cache'))


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope='session')
def data(tmp_path_factory):
    """Eight training and four test images, none of them square. Not to be edited."""
    root = tmp_path_factory.mktemp('data')
    write_data_set(root, train=8, test=4, size=(96, 128))
    return root


@pytest.fixture(scope='session')
def run(data, tmp_path_factory):
    """The work folder of a finished three-epoch run."""
    folder = tmp_path_factory.mktemp('run')
    train_tiny(data, folder)
    return folder


@pytest.fixture(scope='session')
def real_data():
    if 'MMSEG_SEE_TEST_DATA' not in os.environ:
        pytest.skip('MMSEG_SEE_TEST_DATA is not set')
    return Path(os.environ['MMSEG_SEE_TEST_DATA'])


@pytest.fixture
def mmseg_tools():
    return Path(importlib.util.find_spec('mmseg').origin).parent / '.mim' / 'tools'
