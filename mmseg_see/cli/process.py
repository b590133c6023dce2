"""Settings for the whole process, which only a command of our own may change."""

import atexit
import ctypes
import gc
import io
import logging
import platform
import sys
import warnings


def prepare_process() -> None:
    reuse_freed_memory()
    atexit.register(gc.freeze)  # or Python takes a second to collect torch's modules
    # MMSeg says these of its own defaults, in every run.
    warnings.filterwarnings('ignore', '``build_loss``|The draw is False', module='mmseg')
    warnings.filterwarnings('ignore', 'Corrupt EXIF data', module='PIL')
    if isinstance(sys.stdout, io.TextIOWrapper):  # names that the terminal cannot spell
        sys.stdout.reconfigure(errors='backslashreplace')
    logger = logging.getLogger('mmseg_see')
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)


def reuse_freed_memory() -> None:
    """Keep glibc from unmapping every large tensor.

    Each new mapping is zeroed page by page, which on a CPU can cost more than the
    layer that fills it.
    """
    if platform.libc_ver()[0] == 'glibc':
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**31 - 1)
        if not mallopt(mmap_threshold, 2**28):
            mallopt(mmap_threshold, 2**25)  # the most that older versions take
