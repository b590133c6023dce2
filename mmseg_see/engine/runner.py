"""MMEngine's Runner, on the device that was chosen and safe to give any checkpoint."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import mmengine.device.utils
import torch
from mmengine.model import is_model_wrapper
from mmengine.runner import BaseLoop, CheckpointLoader, IterBasedTrainLoop, Runner

from ..checkpoints.format import read_checkpoint
from ..checkpoints.trained import require_finite

SCHEME = 'see-checkpoint://'


class SafeRunner(Runner):
    """Reads files and downloads as data, where the stock one hands them to ``torch.load``."""

    model: Any

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        filename = str(filename)
        if filename.startswith(('http://', 'https://')):
            filename = str(_downloaded(filename))
        name = filename if '://' in filename else SCHEME + filename
        return super().load_checkpoint(name, *args, **kwargs)

    def close(self) -> None:
        """Let go of workers and the process group now; a Runner is freed only much later."""
        for loop in (self._train_loop, self._val_loop, self._test_loop):
            if isinstance(loop, BaseLoop):
                loop.dataloader._iterator = None
            if isinstance(loop, IterBasedTrainLoop):
                del loop.dataloader_iterator
        if is_model_wrapper(self.model):
            self.model = self.model.module


@CheckpointLoader.register_scheme(prefixes=SCHEME, force=True)
def _load_as_data(name: str, map_location: object = None) -> dict[str, Any]:
    path = Path(name.removeprefix(SCHEME)).expanduser()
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
