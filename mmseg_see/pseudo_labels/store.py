"""The pool on disk, where data loader workers can see it and memory need not hold it."""

import io
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
import torch
import zstandard
from torch import Tensor

from ..utils.files import write_atomically
from .label import Label

# A vote share is stored as 0 to 254, which holds one half exactly and leaves 255 to
# MMSeg's transforms as "ignore".
FULL_VOTE = 254


def quantise(label: Label) -> Label:
    """``label`` as it will be once stored."""
    return label._replace(share=(label.share * FULL_VOTE).round() / FULL_VOTE)


class Entry(NamedTuple):
    """One image's n labels as they are stored."""

    labels: np.ndarray  # (n, H, W) uint8: the vote share times FULL_VOTE
    accepted: np.ndarray  # (n,) bool
    classes: np.ndarray | None = None  # like ``labels``; left out where all are class 1


class LabelStore:
    """One file per image, named by ``Sample.key`` and replaced atomically.

    An image whose labels were all turned away has an entry without any.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read_entry(self, key: str) -> Entry:
        path = self.folder / key
        if not path.exists():
            return Entry(np.empty((0, 1, 1), np.uint8), np.empty(0, bool))
        return Entry(**safetensors.numpy.load(zstandard.decompress(path.read_bytes())))

    def read(self, key: str) -> list[Label]:
        codes, _, classes = self.read_entry(key)
        classes = np.ones_like(codes) if classes is None else classes
        return list(map(Label, torch.tensor(codes) / FULL_VOTE, torch.tensor(classes)))

    def write(self, key: str, labels: Sequence[Label], accepted: Sequence[bool]) -> None:
        shares = torch.stack([x.share for x in labels]) if labels else torch.empty(0, 1, 1)
        arrays = {
            'labels': (shares * FULL_VOTE).round().to(torch.uint8).numpy(),
            'accepted': np.array(accepted, bool),
        }
        if any(label.classes.max() > 1 for label in labels):
            arrays['classes'] = torch.stack([label.classes for label in labels]).numpy()
        compressor = zstandard.ZstdCompressor(write_checksum=True)
        write_atomically(self.folder / key, compressor.compress(safetensors.numpy.save(arrays)))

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
