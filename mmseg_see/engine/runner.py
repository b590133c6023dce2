"""MMEngine's Runner, on the device that was chosen and safe to give any checkpoint."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import mmengine.device.utils
import torch
from mmengine.config import Config
from mmengine.model import is_model_wrapper
from mmengine.runner import BaseLoop, CheckpointLoader, IterBasedTrainLoop, Runner

from ..checkpoints.format import read_checkpoint
from ..checkpoints.trained import require_finite

WEB = ('http://', 'https://')


class SafeRunner(Runner):
    """Reads files and downloads as data, where the stock one hands them to ``torch.load``."""

    model: Any

    @classmethod
    def from_cfg(cls, cfg: Config) -> 'SafeRunner':
        return super().from_cfg(_FormattedOnce(cfg._cfg_dict, cfg.text, cfg.filename))

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        with _reading_as_data():
            return super().load_checkpoint(str(filename), *args, **kwargs)

    def _init_model_weights(self) -> None:
        with _reading_as_data():
            super()._init_model_weights()

    def close(self) -> None:
        """Let go of workers and the process group now; a Runner is freed only much later."""
        for loop in (self._train_loop, self._val_loop, self._test_loop):
            if isinstance(loop, BaseLoop):
                loop.dataloader._iterator = None
            if isinstance(loop, IterBasedTrainLoop):
                del loop.dataloader_iterator
        if is_model_wrapper(self.model):
            self.model = self.model.module


class _FormattedOnce(Config):
    """The Runner asks for its text four times and for each checkpoint, and yapf is slow."""

    @property
    def pretty_text(self) -> str:
        known, settings = self.__dict__.setdefault('_texts', {}), repr(self._cfg_dict)
        if settings not in known:
            known[settings] = super().pretty_text
        return known[settings]


@contextmanager
def _reading_as_data() -> Iterator[None]:
    stock = CheckpointLoader._schemes
    CheckpointLoader._schemes = stock | dict.fromkeys(('', *WEB), load_from_data)
    try:
        yield
    finally:
        CheckpointLoader._schemes = stock


def load_from_data(name: str, map_location: object = None) -> dict[str, Any]:
    """MMEngine logs the end of this function's name."""
    path = _downloaded(name) if name.startswith(WEB) else Path(name).expanduser()
    checkpoint = read_checkpoint(path)
    require_finite(checkpoint.get('state_dict', checkpoint), path)
    if 'optimizer' in checkpoint:  # it keeps these tensors, which must outlive the mapped file
        checkpoint['optimizer'] = copy.deepcopy(checkpoint['optimizer'])
    return checkpoint


def _downloaded(url: str) -> Path:
    """Into torch's own folder, where MMEngine would have put it."""
    path = Path(torch.hub.get_dir(), 'checkpoints', Path(urlparse(url).path).name)
    if not path.is_file():
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.hub.download_url_to_file(url, str(path))  # appears whole, so ranks may race
    return path


@contextmanager
def running_on(device: torch.device) -> Iterator[None]:
    """MMEngine has no setting for this, and would take any accelerator that it finds."""
    found = mmengine.device.utils.DEVICE
    mmengine.device.utils.DEVICE = device.type
    try:
        # -1 changes nothing.
        with torch.cuda.device(device.index if device.type == 'cuda' and device.index else -1):
            yield
    finally:
        mmengine.device.utils.DEVICE = found
