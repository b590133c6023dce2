"""Output folders that cannot swallow the user's files."""

from collections.abc import Iterable
from pathlib import Path

from .errors import InputError
from .files import OUTPUT_MARKER, PathLike, owned_names, write_record


def claim(out: PathLike, names: Iterable[str], inputs: Iterable[PathLike | None]) -> Path:
    """Reserve ``names`` in the folder ``out``, and return that folder.

    A name is refused if an input lies under it, or if it exists and no command of this
    package wrote it. Reserved names are skipped when a folder is searched for inputs.
    """
    folder, names = Path(out), set(names)
    if folder.exists() and not folder.is_dir():
        raise InputError(f'{folder}: the output must be a folder.')
    owned = owned_names(folder)
    sources = [Path(path).resolve() for path in inputs if path is not None]
    for name in sorted(names):
        target = folder / name
        if any(source.is_relative_to(target.resolve()) for source in sources):
            raise InputError(f'{target}: is an input too. Choose another output folder.')
        in_use = target.is_file() or (target.is_dir() and any(target.iterdir()))
        if in_use and name not in owned:
            raise InputError(
                f'{target}: exists, and was not written by mmseg-see. Choose another output folder.'
            )
    write_record(folder / OUTPUT_MARKER, {'owns': sorted(owned | names)})
    return folder


def require_apart(output: PathLike, inputs: Iterable[PathLike], suffix: str) -> Path:
    """For a single output file that the user named."""
    path = Path(output)
    if path.suffix.lower() != suffix:
        raise InputError(f'{path}: this output file must end in {suffix}.')
    if any(path.resolve() == Path(source).resolve() for source in inputs):
        raise InputError(f'{path}: is an input too. Choose another name.')
    return path
