"""Eq. 3, with real SAM."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import SAM, labelme, rectangle, save, write_json

from mmseg_see.annotations import ReadOptions, survey
from mmseg_see.evaluation.measures import mask_iou
from mmseg_see.pseudo_labels.labeller import Labeller, Round
from mmseg_see.pseudo_labels.selection import Evidence, Selector
from mmseg_see.pseudo_labels.verdict import Verdict
from mmseg_see.sam import Prompt

SIZE = (96, 160)
LEFT, RIGHT = rectangle(SIZE, (10, 50), (12, 60)), rectangle(SIZE, (55, 85), (100, 150))


def samples_of(folder, *shapes):
    image = np.where((LEFT | RIGHT)[..., None], (230, 40, 40), (20, 60, 40)).astype(np.uint8)
    save(folder / 'images/a.png', image)
    write_json(folder / 'json/a.json', labelme(*shapes))
    return survey(folder / 'images', [(folder / 'json', ReadOptions())]).samples


def redness(images):
    return images[:, 0] - 128.0


def test_all_eight_views_agree_on_a_plain_object(tmp_path):
    samples = samples_of(tmp_path, ('a', 'rectangle', [[10, 8], [62, 52]]))
    (result,) = Labeller(SAM, sam_views={'count': 8}).label(samples, Round(SIZE))
    assert result.verdict is Verdict.ACCEPTED
    assert mask_iou(result.label.numpy() == 1, LEFT) > 0.85


def test_fusion_equals_one_call_per_view(tmp_path):
    samples = samples_of(tmp_path, ('a', 'point', [[30, 30]]), ('a', 'point', [[120, 70]]))
    labeller = Labeller(SAM, sam_views={'count': 8})
    (result,) = labeller.label(samples, Round(SIZE))
    embedder, per_object = labeller.embedder, []
    for prompt in result.prompts:
        masks = []
        for view in labeller.sam_views.choices:
            (cached,) = embedder.fetch(samples[0].digest, [view])
            embedding = cached.unpack(embedder.sam.device)
            logits, scores = embedder.sam.decode([embedding], [view.apply_to_prompt(prompt)])
            best = view.undo(logits[:, 1 + scores[0, 1:].argmax()]).cpu()
            masks.append(F.interpolate(best[None], SIZE, mode='bilinear')[0, 0] > 0)
        per_object.append(torch.stack(masks).float().mean(0))
    assert len(per_object) == 2
    assert (result.label - torch.maximum(*per_object)).abs().mean() < 1e-3


def test_the_teacher_finds_what_no_one_marked(tmp_path):
    samples = samples_of(tmp_path)
    labeller = Labeller(SAM, teacher_views={'count': 6, 'scales': [0.5, 1], 'random': True})
    (alone,) = labeller.label(samples, Round(SIZE))
    (taught,) = labeller.label(samples, Round(SIZE, redness))
    assert alone.verdict is Verdict.NO_PROMPT
    assert mask_iou(taught.label.numpy() >= 0.5, LEFT | RIGHT) > 0.85


def test_without_sam_the_coarse_mask_is_the_label(tmp_path):
    (result,) = Labeller(None).label(samples_of(tmp_path), Round(SIZE, redness))
    assert np.array_equal(result.label, LEFT | RIGHT)
    assert result.verdict is Verdict.ACCEPTED


@pytest.mark.parametrize(('teacher', 'expected'), [(None, 1), ('part', 0)])
def test_agreement_prefers_the_whole_object_unless_the_teacher_objects(teacher, expected):
    size = (32, 32)
    part, whole = rectangle(size, (12, 16), (12, 16)), rectangle(size, (8, 22), (8, 22))
    masks = torch.tensor(np.stack([part, whole, np.ones(size, bool), ~whole])).float()
    evidence = Evidence(masks[0], masks[3], masks[0] if teacher else None)
    scores = torch.tensor([[[0.99, 0.6, 0.9, 0.9]]])
    choice = Selector('agreement')(masks[None, None] * 10 - 5, scores, [Prompt()], evidence)
    assert torch.equal(choice.votes[0] > 0, masks[expected] > 0)


def test_clicks_on_one_object_are_prompted_together(tmp_path):
    clicks = [('a', 'point', [xy]) for xy in ([20, 20], [50, 40], [120, 70])]
    labeller = Labeller(SAM, selector={'rule': 'agreement'})
    (result,) = labeller.label(samples_of(tmp_path, *clicks), Round(SIZE))
    assert [len(prompt.foreground) for prompt in result.prompts] == [2, 1]
    assert mask_iou(result.label.numpy() >= 0.5, LEFT | RIGHT) > 0.85
