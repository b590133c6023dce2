"""Each row of the table in docs/experiments.md changes what it names, and nothing else."""

import itertools
from argparse import Namespace
from collections import Counter

import numpy as np
import pytest
import torch
from helpers import HEADLINE, HOOK, REPOSITORY, passes, rectangle, scalars, tiny_config
from mmengine.config import DictAction
from mmengine.registry import init_default_scope
from mmengine.structures import PixelData
from mmseg.registry import HOOKS, MODELS
from mmseg.structures import SegDataSample

from mmseg_see import apis
from mmseg_see.annotations import Annotation
from mmseg_see.apis.configs import load_config
from mmseg_see.models.losses.targets import Targets
from mmseg_see.models.necks.grouping import FeatureGrouping
from mmseg_see.pseudo_labels.label import Label
from mmseg_see.pseudo_labels.pool import Standing
from mmseg_see.pseudo_labels.scene import Scene
from mmseg_see.pseudo_labels.targets import with_teacher
from mmseg_see.pseudo_labels.uncertainty import Uncertainty
from mmseg_see.pseudo_labels.verdict import Verdict
from mmseg_see.sam import Sam

SIZE = (60, 80)
# A teacher's vote that is unsure in a wide strip on the right, and a narrow one above.
COARSE = rectangle().astype(np.float32)
COARSE[15:45, 52:60] = COARSE[15:17, 20:60] = 0.6
ALL_THREE = [['points+box+mask']]


def documented():
    """Each row's settings, read as the command line reads them."""
    text = (REPOSITORY / 'docs/experiments.md').read_text(encoding='utf-8')
    rows = {}
    for line in text.partition('## Ablations')[2].splitlines():
        if line.endswith('` |'):
            _, _, name, _, cell, _ = (cell.strip(' `') for cell in line.split('|'))
            words = cell.replace('$H', HOOK).replace('$N', 'model.segmentor.neck').split()
            DictAction([], 'options')(None, parsed := Namespace(), words)
            rows[name] = parsed.options
    return rows


def views_of(views):
    """Their number, and which changes of the image occur in many draws."""
    rng = np.random.default_rng(0)
    draws = [views.draw(rng) for _ in range(20)]
    seen = [view for draw in draws for view in draw]
    changes = {
        'flips': any(view.flip for view in seen),
        'turns': any(view.turns % 2 for view in seen),
        'scales': any(view.scale != 1 for view in seen),
    }
    distorted = sum(bool(view.distortion) for view in draws[0])
    return len(set(draws[0])), ' '.join(name for name in changes if changes[name]), distorted


def prompts_of(hook):
    """For each third of the run, each pass and each prompt: what SAM is given."""
    scene = Scene(Annotation(), SIZE, Label.of(torch.tensor(COARSE)[None]))
    (target,) = with_teacher([], scene, 1, 0.1, 8)

    def contents(prompt):
        parts = len(prompt.foreground), prompt.box is not None, prompt.mask is not None
        return '+'.join(itertools.compress(('points', 'box', 'mask'), parts))

    return [
        [
            [contents(prompt) for prompt in prompter(target, scene, np.random.default_rng(0))]
            for prompter in hook.ablation.at(hook.settings.prompter, progress)
        ]
        for progress in (0.1, 0.5, 0.9)
    ]


def shapes_of(prompter):
    first, *others = (
        prompter.from_coarse_mask(COARSE, COARSE > 0, np.random.default_rng(seed))
        for seed in range(5)
    )
    is_random = any(not np.array_equal(first.foreground, x.foreground) for x in others)
    blocks = [(x.foreground * SIZE[::-1] - (20, 15)) // (40 / 3, 10) for x in (first, *others)]
    is_spread = all(len(np.unique(x, axis=0)) == len(x) for x in blocks)
    growth = np.abs(first.box * SIZE[::-1] - [[20, 15], [60, 45]]) / (40 / 3, 10)
    return {
        'points': (len(first.foreground), is_random, is_spread),
        'box': growth.ravel().round(2).tolist(),  # left, top, right, bottom, in thirds of it
        'unsure in mask': bool(first.mask[np.float32(0.6) == COARSE].any()),
    }


def pool_of(rule):
    """Its size, and the sets of uncertainties on which a newcomer can win a slot."""
    rng, old = np.random.default_rng(0), Standing(True, Uncertainty(1, 1, 1))
    size = next(n for n in itertools.count() if rule.slot_for(old, [old] * n, rng) != n)
    winning = set()
    for lower in itertools.product((False, True), repeat=3):
        new = Standing(True, Uncertainty(*(0 if x else 2 for x in lower)))
        if rule.slot_for(new, [old] * size, rng) is not None:
            winning.add(''.join(itertools.compress('ard', lower)))
    return size, winning


def accepted_by(judge):
    """Of labels with these percentages of unsure pixels and of sure object pixels."""

    def label(unsure, sure):
        shares = [0.5] * unsure + [1.0] * sure + [0.0] * (100 - unsure - sure)
        return Label.of(torch.tensor(shares).view(1, 10, 10))

    labels = [(2, 40), (15, 60), (30, 70), (6, 10), (6, 2)]
    return [x for x in labels if judge.rate(label(*x), None) is Verdict.ACCEPTED]


def weighs_pixels(loss):
    sample = SegDataSample(metainfo={'has_mask': False})
    sample.gt_sem_seg = PixelData(data=torch.zeros(1, 1, 2).long())
    sample.pseudo_labels = PixelData(data=torch.tensor([[[127, 254]]], dtype=torch.uint8))
    weights = Targets.gather([sample], 2, MODELS.build({'type': 'SEELoss', **loss}).weigh_pixels)
    return weights.weights[0, 1].unique().numel() > 1


def grouping_of(neck):
    """Each iteration's pixels and prototypes, and how often the gate and the MLP run."""
    neck, calls = MODELS.build(neck | {'in_channels': [4] * 4, 'channels': 8}).eval(), []
    for name, module in neck.named_modules():
        if isinstance(module, FeatureGrouping):
            module.assign.register_forward_hook(lambda _m, _i, out: calls.append(out.shape[1:]))
        elif (kind := name.rpartition('.')[2]) in ('gate', 'refine'):
            module.register_forward_hook(lambda *_, kind=kind: calls.append(kind))
    neck([torch.randn(1, 4, side, side) for side in (16, 8, 4, 2)])
    return dict(Counter(calls))


def behaviour(cfg):
    init_default_scope('mmseg')
    hook = HOOKS.build(cfg.default_hooks.pseudo_label)
    settings = hook.settings
    return {
        'teacher views': views_of(settings.teacher_views),
        'SAM views': views_of(settings.sam_views),
        'has SAM': settings.build_embedder(torch.device('cpu')) is not None,
        'prompts': prompts_of(hook),
        **shapes_of(settings.prompter),
        'pool': pool_of(hook.rule),
        'accepted': accepted_by(settings.judge),
        'weighs pixels': weighs_pixels(cfg.model.loss),
        'grouping': grouping_of(cfg.model.segmentor.neck.to_dict()),
    }


TWO_WINS, EVERY_LABEL = {'ar', 'ad', 'rd', 'ard'}, [(2, 40), (15, 60), (30, 70), (6, 10), (6, 2)]
PAPER = {
    'teacher views': (12, 'flips turns scales', 0),
    'SAM views': (8, 'flips turns', 0),
    'has SAM': True,
    'prompts': [ALL_THREE] * 3,
    'points': (9, False, True),
    'box': [0.07, 0.36, 0.64, 0.2],
    'unsure in mask': False,
    'pool': (3, TWO_WINS),
    'accepted': [(2, 40)],
    'weighs pixels': True,
    'grouping': {(4, 2): 3, (4, 4): 3, 'gate': 1},
}
UNFILTERED = {'accepted': EVERY_LABEL, 'weighs pixels': False}
SIX = ['points', 'box', 'mask', 'points+box', 'points+mask', 'points+box+mask']
CHANGES = {
    'Newest label only, unfiltered': UNFILTERED | {'pool': (1, {'', *'ard', *TWO_WINS})},
    'Label pool, unfiltered': UNFILTERED,
    'No feature grouping': {'grouping': {}},
    'Slot attention for grouping': {'grouping': PAPER['grouping'] | {'refine': 6}},
    'One granularity': {'grouping': {(4, 4): 3}},
    'Granularities averaged, not gated': {'grouping': {(4, 2): 3, (4, 4): 3}},
    'All views strongly distorted': {
        'teacher views': (12, 'flips turns scales', 12),
        'SAM views': (8, 'flips turns', 8),
    },
    'Half the views strongly distorted': {
        'teacher views': (12, 'flips turns scales', 6),
        'SAM views': (8, 'flips turns', 4),
    },
    'One view for the teacher': {'teacher views': (1, '', 0)},
    'One view for SAM': {'SAM views': (1, '', 0)},
    'Points alone': {'prompts': [[['points']]] * 3},
    'Points and box': {'prompts': [[['points+box']]] * 3},
    'Points and mask': {'prompts': [[['points+mask']]] * 3},
    'Points, box and mask, each for a third of the run': {'prompts': [[[x]] for x in SIX[:3]]},
    'Three prompts whose answers vote': {'prompts': [[SIX[:3]]] * 3},
    'Six prompts that compete for the pool': {'prompts': [[[x] for x in SIX]] * 3},
    "The teacher's mask as the label": {'has SAM': False},
    'Points anywhere': {'points': (9, True, False)},
    'A random point in each block': {'points': (9, True, True)},
    'A tight box': {'box': [0] * 4},
    'All sides grow by the largest share': {'box': [max(PAPER['box'])] * 4},
    'All sides grow by the smallest share': {'box': [min(PAPER['box'])] * 4},
    'Unsure pixels in the mask prompt': {'unsure in mask': True},
    'Four points of each kind': {'points': (4, False, True)},
    'A new label must win on one uncertainty': {'pool': (3, {*'ard', *TWO_WINS})},
    'A new label must win on all three': {'pool': (3, {'ard'})},
    'Only absolute uncertainty counts': {'pool': (3, {'a', 'ar', 'ad', 'ard'})},
    'Only absolute and relative uncertainty count': {'pool': (3, {'ar', 'ard'})},
    'No bound on uncertainty': {'accepted': EVERY_LABEL},
    'No bound on relative uncertainty': {'accepted': [(2, 40), (6, 10), (6, 2)]},
    'All pixels weigh alike': {'weighs pixels': False},
    'Other numbers of views, with scales for SAM': {
        'teacher views': (6, 'flips turns scales', 0),
        'SAM views': (9, 'flips turns scales', 0),
    },
    'Flips and scales': {'teacher views': (12, 'flips scales', 0)},
    'Rotations and scales': {'teacher views': (12, 'turns scales', 0)},
    'Scales alone': {'teacher views': (3, 'scales', 0)},
    'A smaller pool and looser bounds': {
        'pool': (2, TWO_WINS),
        'accepted': [(2, 40), (15, 60), (6, 10)],
    },
    'Grouping in the last two stages': {
        'grouping': {(16, 2): 3, (16, 4): 3, (4, 2): 3, (4, 4): 3, 'gate': 2}
    },
    'Two iterations, three granularities': {
        'grouping': {(4, 2): 2, (4, 4): 2, (4, 8): 2, 'gate': 1}
    },
}
ROWS = documented()


@pytest.fixture(scope='module')
def headline():
    cfg = load_config(HEADLINE)
    assert behaviour(cfg) == PAPER
    return cfg


@pytest.mark.parametrize('row', sorted({*ROWS, *CHANGES}))
def test_a_row_changes_what_it_names_and_nothing_else(headline, row):
    assert behaviour(load_config(headline, ROWS[row])) == PAPER | CHANGES[row] != PAPER


@pytest.mark.parametrize(
    ('rows', 'taught_passes', 'sam_views'),
    [
        (['Newest label only', 'All views strongly', 'Slot attention', 'Points anywhere'], 1, 2),
        (['Label pool', 'Other numbers of views', 'Points, box and mask', 'Two iterations'], 1, 9),
        (['No bound on uncertainty', 'Six prompts', 'One view for SAM', 'No feature'], 6, 1),
        (['No bound on uncertainty', "The teacher's mask", 'Scales alone', 'Grouping in'], 1, 0),
    ],
)
def test_rows_reach_a_run(rows, taught_passes, sam_views, data, tmp_path, monkeypatch):
    options = {
        'train_cfg.max_epochs': 2,
        'train_dataloader.dataset.indices': 2,
        'default_hooks.checkpoint.interval': 2,
        f'{HOOK}.selector.rule': 'sam',
        f'{HOOK}.judge.min_agreement': 0,  # which no row sets; the teacher has had one step
    }
    cfg = tiny_config(data, options | {f'{HOOK}.sam.size': 128})
    for start in rows:
        (row,) = (name for name in ROWS if name.startswith(start))
        cfg = load_config(cfg, ROWS[row])
    views, decode = set(), Sam.decode

    def counting(sam, embeddings, prompts):
        views.add(len(set(map(id, embeddings))))
        return decode(sam, embeddings, prompts)

    monkeypatch.setattr(Sam, 'decode', counting)
    apis.train(cfg, tmp_path)
    assert passes(tmp_path) == [(0, 2)] * bool(sam_views) + [(1, 2)] * taught_passes
    assert views == ({sam_views} if sam_views else set())
    assert scalars(tmp_path, 'loss_pseudo')[-1] > 0
