"""The ``mmseg-see`` command. Parsing lives here; the work is in ``mmseg_see.apis``."""

import atexit
import gc
import logging
import sys
import warnings
from collections.abc import Sequence

from ..utils.errors import InputError, TrainingError
from .parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(build_parser().parse_args(argv))
    from . import commands

    atexit.register(gc.freeze)  # or Python takes a second to collect torch's modules
    # MMSeg says these of its own defaults, in every run.
    warnings.filterwarnings('ignore', '``build_loss``|The draw is False', module='mmseg')
    logger = logging.getLogger('mmseg_see')
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
    try:
        return getattr(commands, arguments.pop('command'))(**arguments) or 0
    except (InputError, TrainingError, OSError) as error:
        print(f'error: {error}', file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
