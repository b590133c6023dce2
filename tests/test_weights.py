"""Advice about absent weights works when it is followed, without a network."""

import re
import shutil

import pytest
import timm
import torch
from helpers import SAM_2, needs_sam_2, photo
from mmengine.config import DictAction
from mmseg.registry import MODELS
from safetensors.torch import save_file

from mmseg_see.apis.configs import load_config
from mmseg_see.models import TimmBackbone
from mmseg_see.sam import Sam
from mmseg_see.utils import weights
from mmseg_see.utils.errors import InputError


@pytest.fixture
def offline(monkeypatch, tmp_path):
    """As with HF_HUB_OFFLINE=1 and an empty cache; the hub reads both at import."""
    monkeypatch.setattr('huggingface_hub.constants.HF_HUB_OFFLINE', True)
    monkeypatch.setattr('huggingface_hub.constants.HF_HUB_CACHE', str(tmp_path / 'hub'))
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'downloads').mkdir()
    return tmp_path / 'downloads'


@pytest.fixture(scope='module')
def sam_2_files():
    return {name: weights.locate(SAM_2, name) for name in ('model.safetensors', 'config.json')}


def advice_of(action):
    with pytest.raises(InputError) as caught:
        action()
    return str(caught.value)


def downloads_in(advice):
    return re.findall(r'https://huggingface.co/(\S+)/resolve/main/(\S+)', advice)


@needs_sam_2
def test_sam_2_offline(sam_2_files, offline):
    advice = advice_of(lambda: Sam(SAM_2, 64).encode([photo()]))
    assert '--sam FOLDER' in advice
    for model, name in downloads_in(advice):
        assert model == SAM_2
        (offline / name).symlink_to(sam_2_files[name])
    assert len(Sam(offline, 64).encode([photo()])) == 1

    (offline / 'config.json').unlink()
    for model in (offline, offline / 'model.safetensors'):
        with pytest.raises(InputError, match=r'config\.json: no such file\. Download'):
            Sam(model, 64).encode([photo()])
    (offline / 'config.json').write_text('<html>')
    with pytest.raises(InputError, match=r'config\.json: does not describe'):
        Sam(offline, 64).encode([photo()])


@pytest.mark.parametrize(
    'name', ['sam_folder', './sam', 'downloads/sam', 'a/b/c', '/no/sam', '~/no']
)
def test_a_mistyped_folder_is_no_hub_failure(offline, name):
    advice = advice_of(lambda: Sam(name).encode([photo()]))
    assert advice.startswith(f'{name}: no such folder') and not downloads_in(advice)


@pytest.mark.parametrize(
    'backbone',
    [
        {'type': 'TimmBackbone', 'model': 'resnet18'},
        {
            'type': 'ResNet',
            'depth': 18,
            'init_cfg': {'type': 'Pretrained', 'checkpoint': 'hf://timm/resnet18.a1_in1k'},
        },
    ],
)
def test_backbones_offline(offline, backbone):
    options = {'model.segmentor.backbone': {'_delete_': True, **backbone}}
    config = load_config('see_r50_cod10k_scribble', options)

    def first_weight(config):
        built = MODELS.build(config.model.segmentor.backbone)
        built.init_weights()
        return next(built.parameters())

    advice = advice_of(lambda: first_weight(config))
    ((model, name),) = downloads_in(advice)
    assert model == 'timm/resnet18.a1_in1k'
    state = timm.create_model('resnet18').state_dict()
    save_file(state, offline / name)
    key, value = re.search(r'--cfg-options (\S+)=(\S+)', advice).groups()
    option = {key: DictAction._parse_iterable(value.replace('FOLDER', str(offline)))}
    assert torch.equal(first_weight(load_config(config, option)), state['conv1.weight'])


def test_an_untagged_name_has_timms_default_weights(offline):
    advice = advice_of(TimmBackbone('convnext_tiny').init_weights)
    assert downloads_in(advice)[0][0] == timm.get_pretrained_cfg('convnext_tiny').hf_hub_id


@pytest.mark.parametrize(
    ('name', 'advice'),
    [
        ('resnet81', 'no such model. Close: resnet18'),
        ('resnet18.a9', 'no weights tagged a9. Known: resnet18.a1_in1k'),
        ('downloads', 'backbone.pretrained=FOLDER'),
    ],
)
def test_unknown_timm_names(offline, name, advice):
    assert advice in advice_of(lambda: TimmBackbone(name))


def test_a_backbones_pth_does_not_reach_torch_load(tmp_path, monkeypatch):
    name = 'vit_tiny_patch16_224'  # timm would take its file for an .npz
    state = timm.create_model(name, depth=4).state_dict()
    torch.save({'model': state}, tmp_path / 'own.pth')
    monkeypatch.delattr(torch, 'load')
    backbone = TimmBackbone(name, str(tmp_path / 'own.pth'), depth=4)
    backbone.init_weights()
    assert torch.equal(backbone.net.model.pos_embed, state['pos_embed'])
    other = TimmBackbone('resnet18', shutil.copy(tmp_path / 'own.pth', tmp_path / 'vit.pth'))
    assert 'not weights of resnet18' in advice_of(other.init_weights)
