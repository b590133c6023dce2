"""Says what to install when MMSeg, mmcv and MMEngine do not fit together.

Forks and edited copies have limits of their own, so these try what is about to fail,
and do not judge by version alone.
"""

import importlib
import runpy
from importlib import metadata

from packaging.version import Version

from .utils.errors import InputError

OLDEST_MMENGINE = '0.8.5'
UPGRADE_MMENGINE = 'pip install "mmengine>=0.10.7,<1"'
INSTALL_MMCV_LITE = 'pip install "mmcv-lite>=2.1,<2.2"'


def require_mmseg_to_import() -> None:
    """MMSeg refuses mmcv 2.2 with the advice to install mmcv>=2.0.0rc4."""
    mmcv, mmengine = _version('mmcv'), _version('mmengine')
    if mmengine < Version(OLDEST_MMENGINE):
        raise InputError(f'mmengine {mmengine} is too old for mmseg_see. Run: {UPGRADE_MMENGINE}')
    if mmcv.release[:2] == (2, 1) and mmengine.major == 0:
        return
    try:
        runpy.run_module('mmseg.__init__')  # holds nothing but its version checks
    except AssertionError as error:
        if 'MMCV' not in str(error):
            raise InputError(
                f'MMSeg refuses mmengine {mmengine}. Run: {UPGRADE_MMENGINE}'
            ) from error
        raise InputError(f'MMSeg refuses mmcv {mmcv}. {_how_to_replace_mmcv()}') from error


def require_optimizers_to_import() -> None:
    """Older MMEngines clash with the Adafactor that torch 2.5 added."""
    if (version := _version('mmengine')) < Version('0.10.7'):
        try:
            importlib.import_module('mmengine.optim.optimizer.builder')
        except KeyError as error:
            raise InputError(
                f'mmengine {version} is too old for this torch. Run: {UPGRADE_MMENGINE}'
            ) from error


def _version(package: str) -> Version:
    return Version(importlib.import_module(package).__version__)


def _how_to_replace_mmcv() -> str:
    # Several distributions write into the one mmcv folder, so all must go first.
    installed = sorted(set(metadata.packages_distributions().get('mmcv', ['mmcv'])))
    remove = f'pip uninstall -y {" ".join(installed)}'
    advice = f'Run: {remove} && {INSTALL_MMCV_LITE}'
    if installed != ['mmcv-lite']:
        advice += '\nIf other work needs compiled ops, install mmcv==2.1.0 in place of mmcv-lite.'
    return advice
