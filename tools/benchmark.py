"""Times mmseg_see beside its baselines, on real images, in one run.

DATA is a folder with images/, scribbles/, points/ and masks/.
"""

import argparse
import importlib
import os
import platform
from pathlib import Path

import torch

from mmseg_see.cli.process import reuse_freed_memory
from mmseg_see.utils import hardware

SECTIONS = {
    'speed': 'SAM, the student, the schedule, the measures and start-up',
    'scaling': 'time and memory of labelling 400 and 2,000 images',
    'labels': 'label IoU and trust beside a stock call of SAM; DATA is FOLDER:KIND[:N]',
    'ablation': 'the fast recipe with parts left out; DATA holds train/ and test/',
    'commands': 'each command on 10 and 1,000 images',
    'alternatives': 'label, fit, predict and evaluate beside what people would run instead',
    'teacher': "label IoU with a trained teacher's help, by its views",
    'corrections': 'what one more click on the least trusted labels gains',
    'review': 'in Chromium: a click, the next image, 5,000 images and a 50-megapixel photo',
    'clicks': 'clicks to a mean IoU of .85 by a simulated user, in the review and with stock SAM',
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', metavar='DATA', type=Path, nargs='+')
    parser.add_argument('--section', choices=SECTIONS, default='speed', help=str(SECTIONS))
    parser.add_argument('--images', type=int, help='use only the last so many of each folder')
    arguments = parser.parse_args()
    reuse_freed_memory()
    device = hardware.choose_device()
    name = torch.cuda.get_device_name() if device.type == 'cuda' else platform.machine()
    print(
        f'{name}, {os.cpu_count()} cores, torch {torch.__version__}, '
        f'auto precision is {hardware.resolve_precision("auto", device)}\n'
    )
    importlib.import_module(f'benchmarks.{arguments.section}').run(arguments.data, arguments.images)


if __name__ == '__main__':
    main()
