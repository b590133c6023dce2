"""Lets upstream MMSeg run on current torch and setuptools, without compiled ops."""

import ast
import importlib
import importlib.util
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from wrapt import register_post_import_hook


def adapt_mmengine() -> None:
    """Resolve ``_base_ = ['mmseg::...']`` without the retired ``pkg_resources``."""
    if importlib.util.find_spec('pkg_resources') is None:
        config: Any = importlib.import_module('mmengine.config.config')
        config.is_installed = lambda name: _find_package(name) is not None
        config.get_installed_path = _package_folder


def adapt_mmseg() -> None:
    """Must run before ``mmseg.models`` is imported."""
    if importlib.util.find_spec('mmcv._ext') is None:
        loader: Any = importlib.import_module('mmcv.utils.ext_loader')
        loader.load_ext = _absent_ops
    _allow_mmengine_checkpoints()
    register_post_import_hook(_skip_broken_multimodal_models, 'mmpretrain.utils.dependency')


def _find_package(name: str) -> ModuleSpec | None:
    from mmengine.config.utils import MODULE2PACKAGE

    modules = {package: module for module, package in MODULE2PACKAGE.items()}
    return importlib.util.find_spec(modules.get(name, name))


def _package_folder(name: str) -> str:
    spec = _find_package(name)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f'{name} is not installed')
    return str(Path(spec.origin).parent)


def _absent_ops(_extension: str, names: list[str]) -> SimpleNamespace:
    def absent(name: str) -> Callable[..., str]:
        def call(*_args: Any, **_kwargs: Any) -> str:
            if name.startswith('get_compil'):  # asked by collect_env
                return 'n/a (mmcv-lite)'
            raise RuntimeError(f'The op {name} needs mmcv with compiled ops; mmcv-lite has none.')

        return call

    return SimpleNamespace(**{name: absent(name) for name in names})


def _skip_broken_multimodal_models(dependency: ModuleType) -> None:
    """Where they fail to import, they take mmpretrain's backbones with them."""
    if getattr(dependency, 'WITH_MULTIMODAL', False) and not _has_multimodal_needs():
        vars(dependency)['WITH_MULTIMODAL'] = False


def _has_multimodal_needs() -> bool:
    # The models cannot be tried themselves: a failed import leaves half of them registered.
    source = Path(_package_folder('mmpretrain'), 'models')
    try:
        for file in source.rglob('*.py'):
            for module, names in _imports_from(file, 'transformers'):
                imported = __import__(module, fromlist=names)
                if not all(hasattr(imported, name) for name in names):
                    return False
    except Exception:  # transformers wraps what its lazy imports raise
        return False
    return True


def _imports_from(file: Path, package: str) -> Iterator[tuple[str, list[str]]]:
    """What ``file`` imports from ``package`` unconditionally, by module."""
    text = file.read_bytes()
    for statement in ast.parse(text).body if f'from {package}'.encode() in text else ():
        if isinstance(statement, ast.ImportFrom):
            module = statement.module or ''
            if module.partition('.')[0] == package:
                yield module, [alias.name for alias in statement.names]


def _allow_mmengine_checkpoints() -> None:
    """Let ``weights_only`` loading accept the log history that MMEngine stores."""
    import numpy as np
    import torch
    from mmengine.logging import HistoryBuffer

    if torch.__version__ < '2.6':
        return

    def history_statistic(owner: object, name: str) -> Any:
        if owner is HistoryBuffer and name in ('min', 'max', 'mean', 'current'):
            return getattr(owner, name)
        raise ValueError(f'The checkpoint asks for the attribute {name!r}; refused.')

    array, scalar = np.empty(0).__reduce__()[0], np.float64(0).__reduce__()[0]
    allowed: list[Any] = [HistoryBuffer, np.ndarray, np.dtype]
    allowed += [type(np.dtype(code)) for code in '?bBhilqefd']
    allowed += [(history_statistic, 'builtins.getattr')]
    for module in ('numpy.core.multiarray', 'numpy._core.multiarray'):
        allowed += [(array, f'{module}._reconstruct'), (scalar, f'{module}.scalar')]
    torch.serialization.add_safe_globals(allowed)
