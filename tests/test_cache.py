"""The embedding cache never gives a wrong embedding, and never wastes a right one."""

import errno
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from helpers import SAM, photo

from mmseg_see import apis
from mmseg_see.pseudo_labels.embedder import Embedder
from mmseg_see.pseudo_labels.photo import Photo
from mmseg_see.pseudo_labels.views import View
from mmseg_see.sam import EmbeddingCache, Sam
from mmseg_see.utils import weights

VIEWS = [View(), View(flip=True)]


@pytest.fixture(scope='module')
def sam():
    return Sam(SAM['model'], 128)


def embed(sam, folder, digest='a', **options):
    """The features of both views, and how many had to be encoded."""
    embedder = Embedder(sam, EmbeddingCache(folder, **options))
    found = embedder.embed(Photo(digest, (60, 80), photo), VIEWS)
    return torch.stack([e.features[0] for e in found]), embedder.encoded


def test_a_view_is_encoded_once_and_warm_equals_cold(sam, tmp_path):
    (cold, first), (warm, second) = embed(sam, tmp_path), embed(sam, tmp_path)
    assert (first, second) == (2, 0)
    assert torch.equal(cold, warm)
    assert embed(sam, tmp_path, 'edited')[1] == 2


def test_a_warm_cache_never_loads_the_encoder(sam, tmp_path):
    embed(sam, tmp_path)
    fresh = Sam(SAM['model'], 128)
    embed(fresh, tmp_path)
    assert '_encoder' not in vars(fresh)


@pytest.mark.parametrize('damage', ['truncated', 'emptied', 'flipped bit'])
def test_a_damaged_entry_is_recomputed(sam, tmp_path, damage):
    right, _ = embed(sam, tmp_path)
    entry = next(tmp_path.glob('*/*.embedding'))
    data = bytearray(entry.read_bytes())
    data[len(data) // 2] ^= 1
    entry.write_bytes({'truncated': data[:500], 'emptied': b'', 'flipped bit': data}[damage])
    again, encoded = embed(sam, tmp_path)
    assert encoded == 1
    assert torch.equal(right, again)
    assert embed(sam, tmp_path)[1] == 0


def test_past_the_budget_views_are_recomputed(sam, tmp_path):
    right, _ = embed(sam, tmp_path / 'all')
    one_and_a_half = apis.cache(tmp_path / 'all')[0].gigabytes * 0.75
    embed(sam, tmp_path / 'some', max_gb=one_and_a_half)
    again, encoded = embed(sam, tmp_path / 'some', max_gb=one_and_a_half)
    assert encoded == 1
    assert torch.equal(right, again)


@pytest.mark.parametrize('code', [errno.ENOSPC, errno.EROFS, errno.EACCES])
def test_a_cache_that_cannot_be_written_is_survived(sam, tmp_path, monkeypatch, code):
    right, _ = embed(sam, tmp_path / 'good')

    def fail_midway(path, data):
        with path.open('wb') as file:
            file.write(data[:100])
        raise OSError(code, 'refused')

    monkeypatch.setattr(Path, 'write_bytes', fail_midway)
    assert torch.equal(embed(sam, tmp_path / 'bad')[0], right)
    assert not [path for path in (tmp_path / 'bad').rglob('*') if path.is_file()]


def test_jobs_can_share_a_cache(sam, tmp_path):
    right, _ = embed(sam, tmp_path / 'alone')
    with ThreadPoolExecutor(2) as jobs:
        results = list(jobs.map(lambda n: embed(sam, tmp_path, str(n // 2))[0], range(8)))
    assert all(torch.allclose(result, right, atol=0.05) for result in results)
    assert [model.embeddings for model in apis.cache(tmp_path)] == [8]


def test_the_fingerprint_follows_content_not_names(tmp_path):
    path = Path(shutil.copy(weights.locate(SAM['model']), tmp_path / 'model.safetensors'))
    assert Sam(tmp_path).fingerprint == Sam(SAM['model']).fingerprint
    assert Sam(tmp_path, 512).fingerprint != Sam(tmp_path).fingerprint
    with path.open('r+b') as file:
        file.seek(-4, 2)
        file.write(b'edit')
    assert Sam(tmp_path).fingerprint != Sam(SAM['model']).fingerprint


def test_pruning_deletes_only_embeddings(sam, tmp_path):
    embed(sam, tmp_path)
    (model,) = apis.cache(tmp_path)
    assert SAM['model'] in model.name
    others = [tmp_path / 'mine.embedding', model.folder / 'notes.txt']
    for path in others:
        path.write_text('mine')
    assert apis.cache(tmp_path, max_gb=0) == []
    assert not list(model.folder.glob('*.embedding'))
    assert all(path.exists() for path in others)
