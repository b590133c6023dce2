"""What importing this package does to the program around it."""

import subprocess
import sys
from importlib.util import find_spec
from types import ModuleType

import pytest

from mmseg_see import compat


def python(code):
    return subprocess.run([sys.executable, '-c', code], capture_output=True, text=True)


def test_pillow_and_the_warnings_filter_are_left_alone(tmp_path):
    result = python(f"""
import pathlib, warnings, cv2, tifffile
from PIL import Image
before = Image.MAX_IMAGE_PIXELS, list(warnings.filters)
from mmseg_see.utils.images import read_rgb
path = pathlib.Path({str(tmp_path)!r}, 'a.png')
Image.new('RGB', (4, 4)).save(path)
read_rgb(path)
assert before == (Image.MAX_IMAGE_PIXELS, warnings.filters)
""")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(('needed', 'stays_on'), [('present', True), ('removed', False)])
def test_multimodal_models_stay_on_where_they_import(tmp_path, monkeypatch, needed, stays_on):
    (tmp_path / 'models').mkdir()
    (tmp_path / 'models/clip.py').write_text(f'from transformers import {needed}')
    transformers, dependency = ModuleType('transformers'), ModuleType('dependency')
    transformers.present = dependency.WITH_MULTIMODAL = True
    monkeypatch.setitem(sys.modules, 'transformers', transformers)
    monkeypatch.setattr(compat, '_package_folder', lambda _: tmp_path)
    compat._skip_broken_multimodal_models(dependency)
    assert dependency.WITH_MULTIMODAL is stays_on


@pytest.mark.skipif(not find_spec('mmpretrain'), reason='needs mmpretrain')
def test_mmpretrains_backbones_import():
    import mmseg  # noqa: F401  # as in a config; the patch waits for it

    # isort: split
    from mmpretrain.models import ResNet

    assert ResNet(18).depth == 18


def predict_after(setup):
    return python(f"""
{setup}
from mmseg_see.cli import main
raise SystemExit(main(['predict', 'absent.pth', 'absent', '--out', 'absent']))
""")


@pytest.mark.parametrize(
    ('package', 'version', 'advice'),
    [
        ('mmcv', '2.2.0', 'pip install "mmcv-lite>=2.1,<2.2"'),
        ('mmengine', '0.7.4', 'pip install "mmengine>=0.10.7,<1"'),
    ],
)
def test_an_unsupported_version_says_what_to_install(package, version, advice):
    result = predict_after(f'import {package}; {package}.__version__ = {version!r}')
    assert result.returncode == 1 and 'Traceback' not in result.stderr
    assert f'{package} {version}' in result.stderr and advice in result.stderr


def test_an_optimizer_clash_says_what_to_install():
    result = predict_after("""
import mmengine
mmengine.__version__ = '0.10.3'
mmengine.OPTIMIZERS.register_module('SGD', module=dict)
""")
    assert 'error: mmengine 0.10.3 is too old for this torch' in result.stderr


def test_an_mmseg_edited_to_accept_a_newer_mmcv_is_accepted(tmp_path):
    (tmp_path / 'mmseg').mkdir()
    (tmp_path / 'mmseg/__init__.py').write_text('from . import version')
    (tmp_path / 'mmseg/version.py').touch()
    result = python(f"""
import sys, types
sys.path.insert(0, {str(tmp_path)!r})
for name, version in ('mmcv', '2.2.0'), ('mmengine', '0.10.3'):
    sys.modules[name] = types.SimpleNamespace(__version__=version)
import mmseg
sys.modules['wrapt'] = types.SimpleNamespace(register_post_import_hook=lambda *_: None)
from mmseg_see.stack import require_mmseg_to_import
require_mmseg_to_import()
""")
    assert result.returncode == 0, result.stderr
