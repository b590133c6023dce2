"""Errors that users can act on."""

from collections.abc import Collection, Iterable, Sequence


class InputError(ValueError):
    """A file or setting is wrong. The message names it and the cause."""


class TrainingError(RuntimeError):
    """A run cannot produce a useful model and was stopped."""


def require_choice(setting: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        valid = ', '.join(map(repr, choices))
        raise InputError(f'{setting} is {value!r}; choose from {valid}.')


def require_version(source: object, version: object, known: int) -> None:
    if version not in range(1, known + 1):
        raise InputError(
            f'{source}: has format version {version}, and this mmseg_see reads up to version '
            f'{known}. Upgrade mmseg_see.'
        )


def raise_faults(faults: Sequence[str]) -> None:
    """Raise one error that lists every fault, if there are any."""
    if len(faults) == 1:
        raise InputError(faults[0])
    if faults:
        raise InputError('\n  '.join([f'{len(faults)} faults:', *faults]))


def abridge(names: Iterable[object], shown: int = 5) -> str:
    names = [str(name) for name in names]
    rest = f' and {len(names) - shown} more' if len(names) > shown else ''
    return ', '.join(names[:shown]) + rest
