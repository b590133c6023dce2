"""The list of what commands wrote in a folder, by which a person's edits are told apart."""

import json
import threading
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from ..utils.files import local_name, write_atomically


class Ledger:
    """One JSON line of a name and a digest for each file written.

    A line is added before its file is replaced. So after a kill, the file has one of its
    listed digests whichever way it went.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.digests: dict[str, list[str]] = defaultdict(list)
        self._lock = threading.Lock()
        self._has_changed = False
        for line in path.read_bytes().splitlines() if path.exists() else []:
            with suppress(ValueError):  # cut short by a kill
                name, digest = json.loads(line)
                self.digests[local_name(name)].append(digest)

    def announce(self, name: str, digest: str) -> None:
        with self._lock, self.path.open('a', encoding='ascii') as file:
            file.write(f'\n{json.dumps([name, digest])}')
            self.digests[name].append(digest)

    def settle(self, name: str, digest: str | None) -> None:
        """The file now has this digest, or is gone."""
        self.digests[name] = [digest] if digest else []
        self._has_changed = True

    def compact(self) -> None:
        if self._has_changed:
            pairs = [(name, digest) for name, known in self.digests.items() for digest in known]
            write_atomically(self.path, '\n'.join(map(json.dumps, pairs)))
