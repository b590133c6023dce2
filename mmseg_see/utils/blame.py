"""Turns whatever a malformed file provokes into an error that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager

from .errors import InputError


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Report whatever malformed content provokes as a fault of ``source``."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f'{source}: {error} is missing.') from error
    except Exception as error:
        raise InputError(f'{source}: {str(error).rstrip(".")}.') from error
