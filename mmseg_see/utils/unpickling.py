"""Parses a pickle into a description of its calls, without making any of them."""

import io
import pickle
import pickletools
from collections.abc import Container
from dataclasses import dataclass
from typing import IO, Any, ClassVar


class Call:
    """Stands in for ``name(*args)``. Its subclasses stand in for the names themselves."""

    name: ClassVar[str]
    args: tuple[Any, ...]
    items: list[tuple[Any, Any]]
    state: Any

    def __new__(cls, *args: Any) -> 'Call':  # pickle may skip __init__
        call = super().__new__(cls)
        call.args, call.items, call.state = args, [], None
        return call

    def __setitem__(self, key: Any, value: Any) -> None:
        self.items.append((key, value))

    def __setstate__(self, state: Any) -> None:
        self.state = state


@dataclass(eq=False)
class Reference:
    """Stands in for data that is kept outside the pickle."""

    fields: Any

    def __setstate__(self, state: Any) -> None:
        raise pickle.UnpicklingError('it alters a reference')


class _Parser(pickle.Unpickler):
    def __init__(self, data: bytes, allowed: Container[str]) -> None:
        super().__init__(io.BytesIO(data), encoding='utf-8')
        self.allowed = allowed
        self.references: list[Reference] = []

    def find_class(self, module: str, name: str) -> type[Call]:
        module = module.replace('__builtin__', 'builtins').replace('numpy._core', 'numpy.core')
        dotted = f'{module}.{name}'
        if dotted not in self.allowed:
            raise pickle.UnpicklingError(f'it asks for {dotted[:100]!r}')
        return type('Call', (Call,), {'name': dotted})

    def persistent_load(self, fields: Any) -> Reference:
        self.references.append(Reference(fields))
        return self.references[-1]


def parse(file: IO[bytes], allowed: Container[str]) -> tuple[Any, list[Reference]]:
    """The next pickle in ``file`` as built-in values and stand-ins, and its references."""
    start = file.tell()
    for count, (opcode, argument, _) in enumerate(pickletools.genops(file)):
        # Extension codes can bypass find_class, and a memo index is allocated as given.
        far_index = opcode.name.endswith('PUT') and (argument or 0) > count + 1
        if far_index or opcode.name.startswith('EXT'):
            raise pickle.UnpicklingError(f'it misuses {opcode.name}')
    length = file.tell() - start
    file.seek(start)
    parser = _Parser(file.read(length), allowed)
    return parser.load(), parser.references
