"""The pool on disk, where data loader workers can see it and memory need not hold it."""

import io
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
import zstandard
from torch import Tensor

from ..utils.files import write_atomically

# A vote share is stored as 0 to 254, which holds one half exactly and leaves 255 to
# MMSeg's transforms as "ignore".
FULL_VOTE = 254


def quantise(label: Tensor) -> Tensor:
    """``label`` as it will be once stored."""
    return (label * FULL_VOTE).round() / FULL_VOTE


class LabelStore:
    """One file per image, named by ``Sample.key`` and replaced atomically."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read_codes(self, key: str) -> tuple[np.ndarray, np.ndarray]:
        """Labels (n, H, W) uint8, and whether each is accepted (n,)."""
        path = self.folder / key
        if not path.exists():
            return np.empty((0, 1, 1), np.uint8), np.empty(0, bool)
        arrays = safetensors.numpy.load(zstandard.decompress(path.read_bytes()))
        return arrays['labels'], arrays['accepted']

    def read(self, key: str) -> list[Tensor]:
        return list(torch.tensor(self.read_codes(key)[0]) / FULL_VOTE)

    def write(self, key: str, labels: Sequence[Tensor], accepted: Sequence[bool]) -> None:
        codes = (torch.stack(list(labels)) * FULL_VOTE).round().to(torch.uint8).numpy()
        data = safetensors.numpy.save({'labels': codes, 'accepted': np.array(accepted)})
        compressor = zstandard.ZstdCompressor(write_checksum=True)
        write_atomically(self.folder / key, compressor.compress(data))

    def pack(self, keys: Iterable[str]) -> Tensor:
        """The pool as the bytes of a zip file, in a form that checkpoints may hold."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, 'w') as archive:
            for key in sorted(set(keys)):
                if (path := self.folder / key).exists():
                    archive.writestr(zipfile.ZipInfo(key), path.read_bytes())
        return torch.frombuffer(buffer.getbuffer(), dtype=torch.uint8)

    def unpack(self, packed: Tensor, keys: Iterable[str]) -> int:
        """Restore the entries of ``keys``; return how many other entries there were."""
        with zipfile.ZipFile(io.BytesIO(packed.cpu().numpy().tobytes())) as archive:
            names = set(archive.namelist())
            wanted = names.intersection(keys)
            for key in wanted:
                write_atomically(self.folder / key, archive.read(key))
        return len(names - wanted)

    def __contains__(self, key: str) -> bool:
        return (self.folder / key).exists()
