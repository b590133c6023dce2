"""The ``mmseg-see`` command. Parsing lives here; the work is in ``mmseg_see.apis``."""

import sys
from collections.abc import Sequence

from ..utils.errors import InputError, TrainingError
from .parser import build_parser
from .process import prepare_process


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(build_parser().parse_args(argv))
    from . import commands

    prepare_process()
    try:
        return getattr(commands, arguments.pop('command'))(**arguments) or 0
    except (InputError, TrainingError, OSError) as error:
        print(f'error: {error}', file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
