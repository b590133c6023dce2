"""Checks a GPU's results against the CPU's, times it, and projects the headline run.

It downloads nothing: the images are generated, and the weights are random.
"""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path

import torch
from benchmarks.common import DEVICE
from gpu_check import agreement, timing
from gpu_check.bench import FULL, TINY, Bench

PARTS = (*agreement.CHECKS, 'timing')


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--only', nargs='+', choices=PARTS, default=PARTS)
    parser.add_argument(
        '--tiny', action='store_true', help='shrink everything, to try the command itself'
    )
    arguments = parser.parse_args()
    if DEVICE.type != 'cuda' and not arguments.tiny:
        parser.error('torch finds no GPU. With --tiny, the CPU stands in for one.')
    name = torch.cuda.get_device_name() if DEVICE.type == 'cuda' else 'No GPU: the CPU stands in'
    sizes = 'tiny sizes, so the times mean nothing' if arguments.tiny else 'full sizes'
    print(f'{name}; torch {torch.__version__}; {sizes}\n')
    warnings.filterwarnings('ignore', module=r'mmseg\.')
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), TINY if arguments.tiny else FULL)
        agrees = agreement.run(bench, [part for part in arguments.only if part != 'timing'])
        if 'timing' in arguments.only:
            timing.run(bench)
    return 0 if agrees else 1


if __name__ == '__main__':
    sys.exit(main())
