"""Reads what ``torch.save`` wrote, without ``torch.load``.

Before torch 2.10 a crafted file can run code even under ``weights_only``
(CVE-2025-32434, CVE-2026-24747). Here the pickle yields only inert stand-ins, and
values are built from them afterwards.
"""

import io
import math
import mmap
import re
import struct
import zipfile
from collections import Counter, OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import torch

from .errors import InputError
from .unpickling import Call, Reference, parse

Span = tuple[int, int]  # offset and length in the file, in bytes

ZIP_MAGIC = b'PK\x03\x04'
LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
ALIGNMENT = 16

STORAGES = {
    'torch.BoolStorage': torch.bool,
    'torch.ByteStorage': torch.uint8,
    'torch.CharStorage': torch.int8,
    'torch.ShortStorage': torch.int16,
    'torch.IntStorage': torch.int32,
    'torch.LongStorage': torch.int64,
    'torch.HalfStorage': torch.float16,
    'torch.BFloat16Storage': torch.bfloat16,
    'torch.FloatStorage': torch.float32,
    'torch.DoubleStorage': torch.float64,
    'torch.ComplexFloatStorage': torch.complex64,
    'torch.ComplexDoubleStorage': torch.complex128,
}
DTYPES = {str(dtype): dtype for dtype in STORAGES.values()}
MAPPINGS: dict[str, Callable[[], dict]] = {
    'collections.OrderedDict': OrderedDict,
    'collections.Counter': Counter,  # MultiStepLR's milestones
    'mmengine.config.config.ConfigDict': dict,
}
TENSOR = 'torch._utils._rebuild_tensor_v2'
ARRAY = 'numpy.core.multiarray._reconstruct'


def read_torch_file(path: Path) -> Any:
    """Plain values, numpy values and CPU tensors. MMEngine's log histories become None.

    Tensors map the file copy-on-write: changing them leaves it as it is.
    """
    with path.open('rb') as file:
        try:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
            root, spans = _parse_zip(file, data) if data[:4] == ZIP_MAGIC else _parse_legacy(data)
            return _Builder(data, spans).build(root)
        except Exception as error:  # a damaged pickle raises nearly any type
            raise InputError(
                f'{path}: damaged, not a checkpoint, or holding objects other than tensors '
                f'and plain values, which could run code ({str(error)[:150]}).'
            ) from error


def _parse_zip(file: IO[bytes], data: mmap.mmap) -> tuple[Any, dict[str, Span]]:
    spans = {}
    with zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            if entry.compress_type != zipfile.ZIP_STORED:
                raise ValueError('it is compressed, which torch.save never does')
            # The data follows a header of 30 bytes, a name and torch's padding.
            lengths = struct.unpack_from('<HH', data, entry.header_offset + 26)
            start = entry.header_offset + 30 + sum(lengths)
            spans[entry.filename.partition('/')[2]] = start, entry.file_size

    def content(name: str) -> bytes:
        start, length = spans[name]
        return data[start : start + length]

    if 'byteorder' in spans and content('byteorder') != b'little':
        raise ValueError('it is big-endian')
    root, _ = parse(io.BytesIO(content('data.pkl')), ALLOWED)
    return root, {name.removeprefix('data/'): span for name, span in spans.items()}


def _parse_legacy(data: mmap.mmap) -> tuple[Any, dict[str, Span]]:
    """Before torch 1.6: five pickles, then each storage after its number of elements."""
    file = cast(IO[bytes], data)
    if parse(file, ())[0] != LEGACY_MAGIC:
        raise ValueError('torch.save did not write it')
    _protocol, _system, (root, storages), (keys, _) = (parse(file, ALLOWED) for _ in range(4))
    dtypes = {key: STORAGES[kind.name] for _, kind, key, *_ in (s.fields for s in storages)}
    spans, position = {}, file.tell()
    for key in keys:
        length = struct.unpack_from('<Q', data, position)[0] * dtypes[key].itemsize
        spans[key] = position + 8, length
        position += 8 + length
    return root, spans


class _Builder:
    """Turns stand-ins into values. What the file shares stays shared."""

    def __init__(self, data: mmap.mmap, spans: dict[str, Span]) -> None:
        if sum(length for _, length in spans.values()) > len(data):
            raise ValueError('it is shorter than its contents')
        self.data, self.spans = data, spans
        self.built: dict[int, Any] = {}
        self.storages: dict[str, torch.Tensor] = {}

    def build(self, node: Any) -> Any:
        if node is None or type(node) in (bool, int, float, str, bytes, bytearray):
            return node
        if id(node) not in self.built:
            self.built[id(node)] = self._build(node)
        return self.built[id(node)]

    def _build(self, node: Any) -> Any:
        if type(node) in (list, tuple, set, frozenset):
            return type(node)(map(self.build, node))
        if type(node) is dict:
            return {self.build(key): self.build(value) for key, value in node.items()}
        if isinstance(node, type):
            return DTYPES[cast(type[Call], node).name]
        if node.name in MAPPINGS:
            return self._mapping(node)
        if node.name == TENSOR:
            return self._tensor(*node.args)
        if node.name == ARRAY:
            return _array(*self.build(node.state))
        if node.name == 'numpy.dtype':
            return _numpy_dtype(node.args[0], node.state[1])
        return CONSTRUCTORS[node.name](*map(self.build, node.args))

    def _mapping(self, call: Call) -> dict:
        mapping: Any = MAPPINGS[call.name]()
        for given in map(self.build, call.args):
            mapping.update(dict(given))
        for key, value in call.items:
            mapping[self.build(key)] = self.build(value)
        if isinstance(mapping, OrderedDict) and '_metadata' in (call.state or {}):
            # Layers read their versions here, and may rename keys without them.
            vars(mapping)['_metadata'] = self.build(call.state['_metadata'])
        return mapping

    def _tensor(
        self,
        storage: Reference,
        offset: int,
        shape: Any,
        strides: Any,
        _requires_grad: object,
        _hooks: object,
        flags: object = None,
    ) -> torch.Tensor:
        _, kind, key, _device, _count, *view = storage.fields
        if flags or any(view):
            raise ValueError('it holds a kind of view that is not supported')
        flat = self._storage(key, STORAGES[kind.name])
        shape, strides = self.build(shape), self.build(strides)
        if not all(type(n) is int and n >= 0 for n in (offset, *shape, *strides)):
            raise ValueError('a tensor has an invalid layout')
        last = offset + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
        count = math.prod(shape)
        # With strides of 0, one stored number could claim terabytes.
        if count and (last >= len(flat) or count * flat.element_size() > len(self.data)):
            raise ValueError('a tensor is larger than its data')
        return flat.as_strided(shape, strides, offset if count else 0)

    def _storage(self, key: str, dtype: torch.dtype) -> torch.Tensor:
        start, length = self.spans[key]
        if start + length > len(self.data):
            raise ValueError('it is shorter than its contents')
        if not length:
            return torch.empty(0, dtype=dtype)
        if key not in self.storages:
            raw = torch.frombuffer(self.data, dtype=torch.uint8, count=length, offset=start)
            self.storages[key] = raw.clone() if start % ALIGNMENT else raw
        return self.storages[key].view(dtype)


def _numpy_dtype(code: str, byte_order: str) -> np.dtype:
    if not re.fullmatch(r'[<>|=][biufcSU]\d+', byte_order + code):
        raise ValueError('a numpy array holds objects')
    return np.dtype(byte_order + code)


def _numbers(dtype: object, content: object) -> np.ndarray:
    if not isinstance(dtype, np.dtype) or not isinstance(content, bytes):
        raise ValueError('a numpy value is malformed')
    return np.frombuffer(content, dtype).copy()


def _array(_version: int, shape: Any, dtype: object, fortran: bool, content: object) -> np.ndarray:
    return _numbers(dtype, content).reshape(shape, order='F' if fortran else 'C')


CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    '_codecs.encode': lambda text, _codec: str.encode(text, 'latin1'),  # how bytes are pickled
    'builtins.bytes': lambda: b'',
    'builtins.complex': complex,
    'builtins.frozenset': frozenset,
    'builtins.set': set,
    'mmengine.logging.history_buffer.HistoryBuffer': lambda: None,
    'numpy.core.multiarray.scalar': lambda dtype, content: _numbers(dtype, content)[0],
    'torch.Size': torch.Size,
    'torch.device': torch.device,
    'torch._utils._rebuild_parameter': lambda tensor, *_: tensor,
}
# These two occur only in parts that are never built: a log history, and an array's class.
IGNORED = ('builtins.getattr', 'numpy.ndarray')
ALLOWED = {*STORAGES, *DTYPES, *MAPPINGS, *CONSTRUCTORS, *IGNORED, TENSOR, ARRAY, 'numpy.dtype'}
