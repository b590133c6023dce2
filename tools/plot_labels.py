"""Plots the labels' IoU at each pass of a run that was trained with ``score_masks``."""

import argparse
import re
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

CURVES = {
    'label_iou': "SAM's new label",
    'usable_iou': "The pool's accepted labels",
    'teacher_iou': "The teacher's mask",
}


def read_passes(work_dir: Path) -> dict[int, dict[str, float]]:
    """By epoch or iteration. A pass that was repeated after a resume counts once."""
    text = ''.join(log.read_text('utf-8') for log in sorted(work_dir.glob('*/*.log')))
    return {
        int(step): {name: float(x) for name, x in re.findall(r'(\w+_iou) ([\d.]+)', figures)}
        for step, figures in re.findall(r'Pseudo-labels at step (\d+) .*: (.*_iou.*)', text)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('work_dir', type=Path)
    parser.add_argument('picture', type=Path)
    parser.add_argument('--unit', default='Epochs', choices=['Epochs', 'Iterations'])
    arguments = parser.parse_args()
    if not (passes := read_passes(arguments.work_dir)):
        parser.error(f'{arguments.work_dir}: no scored pass is logged. Train with score_masks.')
    figure = Figure(figsize=(6, 3.4), layout='constrained')
    axes = figure.subplots(subplot_kw={'xlabel': f'{arguments.unit} trained'})
    for name, title in CURVES.items():
        steps = [step for step in sorted(passes) if name in passes[step]]
        axes.plot(steps, [passes[step][name] for step in steps], marker='o', label=title)
    axes.set_ylabel('Mean IoU with the true masks')
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(arguments.picture, dpi=110)


if __name__ == '__main__':
    main()
