"""Matches the names in annotations to image files, as text only."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from ..utils.errors import InputError, abridge
from ..utils.files import stem_of


class ImageIndex:
    """Looks up images by the tail of a path, since exports hold other machines' paths."""

    def __init__(self, stems: Iterable[str]) -> None:
        self._by_name = defaultdict(list)
        self._by_upload_name = defaultdict(list)
        for stem in stems:
            parts = stem.split('/')
            self._by_name[parts[-1]].append(parts)
            # Label Studio renames uploads like this.
            uploaded = re.sub(r'[^-\w.]', '', parts[-1].replace(' ', '_'))
            self._by_upload_name[uploaded].append(parts)

    def find(self, stem: str | None, names: Iterable[str], source: str) -> str | None:
        """The stem of an annotation's image, by its file's ``stem`` or a name in it."""
        paths = [stem_of(PurePosixPath(name.replace('\\', '/'))) for name in names]
        ambiguous: list[str] = []
        for path in filter(None, (stem, *paths)):
            wanted = path.split('/')
            alike = self._by_name.get(wanted[-1]) or self._by_upload_name.get(wanted[-1], [])
            if path is stem and alike and len(wanted) > 1:
                # y/a.png is not the annotation of x/a.jpg.
                alike = [parts for parts in alike if parts[-2:-1] in ([], wanted[-2:-1])]
                if not alike:
                    return None
            best = _closest(wanted, alike)
            if len(best) == 1:
                return best[0]
            ambiguous = ambiguous or best
        if ambiguous:
            raise InputError(
                f'{source}: could belong to {abridge(ambiguous)}. Put it in a subfolder '
                "named like its image's."
            )
        return None


def _closest(wanted: list[str], alike: list[list[str]]) -> list[str]:
    def shared_folders(parts: list[str]) -> tuple[int, bool]:
        pairs = zip(wanted[-2::-1], parts[-2::-1], strict=False)
        shared = next((i for i, (a, b) in enumerate(pairs) if a != b), None)
        if shared is None:
            shared = min(len(wanted), len(parts)) - 1
        return shared, shared == len(parts) - 1

    best = max(map(shared_folders, alike), default=None)
    return ['/'.join(parts) for parts in alike if shared_folders(parts) == best]
