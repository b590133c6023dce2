"""The labelling settings that have arguments of their own."""

from collections.abc import Mapping
from typing import Any

from ..utils.files import PathLike


def with_shortcuts(
    options: Mapping[str, Any] | None,
    sam: str | None,
    sam_size: int | None,
    views: int | None,
    cache: PathLike | None,
) -> dict[str, Any]:
    """``options``, with those arguments under their dotted names."""
    shortcuts = {
        'sam.model': sam and str(sam),
        'sam.size': sam_size,
        'sam_views.count': views,
        'cache.folder': cache and str(cache),
    }
    return {name: x for name, x in shortcuts.items() if x is not None} | dict(options or {})
