"""MMEngine's Runner, on the device that was chosen and safe to give any checkpoint."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mmengine.device.utils
import torch
from mmengine.runner import CheckpointLoader, Runner

from ..checkpoints.format import read_checkpoint
from ..checkpoints.trained import require_finite

SCHEME = 'see-checkpoint://'


class SafeRunner(Runner):
    """Reads local checkpoints as data, where the stock one hands them to ``torch.load``."""

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        name = filename if '://' in filename else SCHEME + filename
        return super().load_checkpoint(name, *args, **kwargs)


@CheckpointLoader.register_scheme(prefixes=SCHEME, force=True)
def _load_as_data(name: str, map_location: object = None) -> dict[str, Any]:
    path = Path(name.removeprefix(SCHEME)).expanduser()
    checkpoint = read_checkpoint(path)
    require_finite(checkpoint.get('state_dict', checkpoint), path)
    return checkpoint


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
