"""Every speed target, from one run."""

import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np

from mmseg_see.evaluation.measures import measure

from . import sam, student
from .common import costs, faster, load, row, seconds, table, true_masks

EPOCHS, PAPER_VIEWS, OUR_SAM_VIEWS = 120, 12, 8


def run(folders: list[Path], count: int | None) -> None:
    scribbled = load(folders[0], 'scribbles', 40)
    with_object = [s for s in scribbled if s.read_annotation().objects]
    samples, masks = with_object[-(count or 4) :], true_masks(folders[0], 40)
    table('Work', 'Baseline', 'Ours', 'Ratio', 'Note')
    _project_schedule(sam.run(samples, masks), student.run(samples, masks))
    _compare_measures(list(masks.values()))
    command = [sys.executable, '-m', 'mmseg_see', '--help']
    row('`mmseg-see --help` (s)', '', seconds(lambda: subprocess.check_output(command)), '', '')


def _project_schedule(of_sam: sam.SamTimes, of_student: student.StudentTimes) -> None:
    """Seconds per training image over the whole schedule, summed from timed phases."""
    sam_calls = PAPER_VIEWS * (of_sam.stock_encode + of_sam.stock_decode)
    literal = EPOCHS * (of_student.see_step + of_student.plain_views + sam_calls)
    for precision, teacher_pass in of_student.teacher_pass.items():
        for interval in (1, 10):
            passes = len(range(1, EPOCHS, interval))
            warm = EPOCHS * of_student.see_step + of_student.first_pass + passes * teacher_pass
            cold = warm + OUR_SAM_VIEWS * of_sam.encode[precision]
            work = f'120 epochs, labelling every {interval}, {precision} (s per image)'
            faster(work, literal, cold, 'projected; cold cache')
        costs(
            'the last, beside full masks',
            EPOCHS * of_student.supervised_step,
            warm,
            'projected; warm cache',
        )


def _compare_measures(masks: list[np.ndarray]) -> None:
    import py_sod_metrics as sod

    shifted = [np.roll(mask, 9, 1).astype(np.uint8) * 255 for mask in masks]
    pairs = [(cv2.GaussianBlur(x, (0, 0), 5), m) for x, m in zip(shifted, masks, strict=True)]
    saved = [(prediction, mask.astype(np.uint8) * 255) for prediction, mask in pairs]
    handler = sod.FmeasureHandler(with_dynamic=True, with_adaptive=True, beta=0.3)
    meters = [sod.MAE(), sod.Smeasure(), sod.Emeasure(), sod.FmeasureV2({'f': handler})]
    theirs = seconds(lambda: [meter.step(*pair) for pair in saved for meter in meters], 1)
    ours = seconds(lambda: [measure(*pair) for pair in pairs])
    mine = np.mean(
        [(m.mae, m.structure, m.e.mean(), m.adaptive_f) for m in (measure(*p) for p in pairs)], 0
    )
    r = {key: value for meter in meters for key, value in meter.get_results().items()}
    gap = np.abs(mine - [r['mae'], r['sm'], r['em']['curve'].mean(), r['f']['adaptive']]).max()
    faster(
        'M, F, E and S (s per image)', theirs / len(pairs), ours / len(pairs), f'within {gap:.0e}'
    )
