"""What can be known of the GPU paths without one: tools/check_gpu.py, and fake CUDA tensors."""

import numpy as np
import pytest
import torch
from helpers import HAS_SAM_2, REPOSITORY, SAM, photo, run_tool, tiny_config
from mmengine.registry import init_default_scope
from mmengine.structures import PixelData
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from torch._subclasses.fake_tensor import FakeTensorMode

from mmseg_see.models.inference import FrozenSegmentor
from mmseg_see.pseudo_labels.selection import Evidence, Selector
from mmseg_see.sam import Prompt, Sam
from mmseg_see.sam.cache import PackedEmbedding
from mmseg_see.utils import hardware

CUDA = torch.device('cuda:0')


@pytest.fixture
def tool(monkeypatch, capsys):
    monkeypatch.syspath_prepend(REPOSITORY / 'tools')

    def run(*parts):
        return run_tool('check_gpu.py', '--tiny', '--only', *parts), capsys.readouterr()

    return run


def test_the_command_checks_times_and_projects(tool):
    """Without ``compile``, whose tracing takes longer than all the rest."""
    checks = ['sam', 'labelling', 'step', 'train', 'amp', 'resume', 'predict']
    checks += ['sam-fast', 'step-fast'] * HAS_SAM_2
    code, (output, _) = tool(*checks, 'timing')
    assert code == 0
    rows = [line.strip('| ').split(' | ') for line in output.splitlines()]
    assert {row[0] for row in rows if row[-1] == 'ok'} == set(checks)
    hours = [float(row[1]) for row in rows if row[0].startswith('Projected hours for 4040')]
    assert len(hours) == 2 and min(hours) > 0


def test_a_wrong_result_or_an_error_fails_the_command_but_not_the_next_check(tool, monkeypatch):
    def wrong_in_bfloat16(sam, *arguments, decode=Sam.decode):
        answers = decode(sam, *arguments)
        return answers._replace(logits=answers.logits * (1 + (sam.precision == 'bfloat16')))

    monkeypatch.setattr(Sam, 'decode', wrong_in_bfloat16)
    monkeypatch.delattr('mmseg_see.models.SEELoss.forward')
    code, (output, errors) = tool('step', 'sam')
    failed = [line.split(' | ')[1] for line in output.splitlines() if 'FAILED' in line]
    assert (code, failed) == (1, ['NotImplementedError', 'logits, bfloat16'])
    assert 'Traceback' in errors


@pytest.fixture
def fake_gpu(monkeypatch):
    """Its tensors have no values, but refuse to meet a CPU's as real ones do."""
    if torch.cuda.is_available() or not torch.version.cuda or torch.__version__ < '2.9':
        pytest.skip('needs a recent CUDA build of torch, and no GPU')
    monkeypatch.setattr(hardware, 'choose_device', lambda _=None: CUDA)
    monkeypatch.setattr(hardware, 'batch_that_fits', lambda *_, **__: 2)
    monkeypatch.setattr(torch.__future__, '_overwrite_module_params_on_conversion', True)
    return FakeTensorMode(allow_non_fake_inputs=True)


def test_sam_stays_on_a_fake_gpu(fake_gpu):
    sam, point = Sam(SAM['model'], 64, 'float32'), np.array([[0.5, 0.5]])
    prompts = [Prompt(point), Prompt(point, point, np.eye(2), np.ones((8, 8), np.float32))]
    sam.device = torch.device('cpu')
    parts = sam._encoder, *sam._decoder
    with fake_gpu:
        sam.device = CUDA
        for part in parts:
            part.to(CUDA)
        (embedding,) = sam.encode([photo()])
        logits, scores = sam.decode([PackedEmbedding.pack(embedding).unpack(CUDA)] * 2, prompts)
        marks = torch.ones(16, 16, device=CUDA)
        evidence = Evidence(marks, marks, marks, torch.empty(0, 3))
        choice = Selector()(logits[None], scores[None], prompts, evidence)
        assert (choice.logits.device, choice.logits.shape) == (CUDA, (2, 16, 16))
        with pytest.raises(RuntimeError, match='device'):
            marks + torch.ones(16, 16)


def test_the_loss_and_the_teacher_stay_on_a_fake_gpu(fake_gpu, data, monkeypatch):
    # torch has no fake form of the fused CUDA kernel.
    monkeypatch.setattr(torch.nn.GRUCell, 'forward', lambda gru, x, h: h + x + gru.weight_ih[0])
    init_default_scope('mmseg')
    model = MODELS.build(tiny_config(data).model)
    teacher = FrozenSegmentor(model.teacher, model.data_preprocessor, 'float32')
    with fake_gpu, torch.no_grad():
        model.to(CUDA)
        sample = SegDataSample(metainfo={'has_mask': False})
        sample.gt_sem_seg = PixelData(data=torch.zeros(1, 64, 64).long())
        sample.pseudo_labels = PixelData(data=torch.zeros(2, 64, 64, dtype=torch.uint8))
        images = torch.zeros(2, 3, 64, 64, dtype=torch.uint8)
        batch = {'inputs': list(images), 'data_samples': [sample, sample.clone()]}
        losses = model(**model.data_preprocessor(batch, True), mode='loss')
        assert {loss.device for loss in losses.values()} == {CUDA}
        assert teacher.to(CUDA)(images).device == CUDA
