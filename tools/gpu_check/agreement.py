"""Each check does the same work on the CPU and on the device, and returns their gap."""

import copy
import json
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from benchmarks.common import DEVICE, row, table
from benchmarks.sam import paper_prompt
from benchmarks.student import TeacherPass, build_model, make_batch

from mmseg_see import apis
from mmseg_see.sam import Sam

from .bench import FAST, HEADLINE, Bench

CPU = torch.device('cpu')
EXACT, ROUGH = 1e-3, 0.05  # for float32; for bfloat16, and for whatever passes a threshold
Gaps = Iterator[tuple[str, float, float]]  # what was compared, the gap, and its bound


def gap(found: Any, expected: Any) -> float:
    """The length of the difference, as a share of the expected value's."""
    found, expected = (torch.as_tensor(x).detach().cpu().double() for x in (found, expected))
    return float((found - expected).norm() / expected.norm())


def check_sam(bench: Bench, name: str) -> Gaps:
    sample, settings = bench.samples[0], bench.config(name).default_hooks.pseudo_label.sam

    def answer(device: torch.device, precision: str) -> tuple[torch.Tensor, torch.Tensor]:
        sam = Sam(settings.model, settings.size, precision, device)
        embeddings = sam.encode([sample.read_image()])
        answers = sam.decode(embeddings, [paper_prompt(bench.masks[sample.name])])
        return embeddings[0].features[0], answers.logits

    expected = answer(CPU, 'float32')
    for precision, bound in (('float32', EXACT), ('bfloat16', ROUGH)):
        found = answer(DEVICE, precision)
        for part, *pair in zip(('embedding', 'logits'), found, expected, strict=True):
            yield f'{part}, {precision}', gap(*pair), bound


def check_labelling(bench: Bench, name: str) -> Gaps:
    model, samples = build_model(bench.config(name)).eval(), bench.samples[:2]

    def labels(device: torch.device) -> torch.Tensor:
        cfg = bench.config(name, _in_float32(bench, device))
        one = TeacherPass(cfg, model.to(device), 'float32', samples, bench.masks)
        return torch.stack([outcome.result.label.share for outcome in one.label()])

    yield 'vote shares', gap(labels(DEVICE), labels(CPU)), ROUGH


def check_step(bench: Bench, name: str) -> Gaps:
    cfg = bench.config(name)
    original = build_model(cfg).train()
    for module in original.modules():
        if 'Drop' in type(module).__name__:  # each device has its own random numbers
            module.eval()

    def step(device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
        model = copy.deepcopy(original).to(device)
        batch = make_batch(bench.samples[:4], bench.masks, cfg.scale[::-1], weak=True)
        loss, _ = model.parse_losses(model(**model.data_preprocessor(batch, True), mode='loss'))
        loss.backward()
        return loss, torch.cat([p.grad.flatten() for p in model.parameters() if p.grad is not None])

    (loss, gradient), expected = step(DEVICE), step(CPU)
    yield 'loss', gap(loss, expected[0]), EXACT
    yield 'gradient', gap(gradient, expected[1]), ROUGH


def check_train(bench: Bench, name: str) -> Gaps:
    yield 'losses', gap(_losses(_run(bench, name, DEVICE)), _losses(_run(bench, name, CPU))), ROUGH


def check_amp(bench: Bench) -> Gaps:
    found = _run(bench, HEADLINE, DEVICE, 'amp', amp=True)
    yield 'losses', gap(_losses(found), _losses(_run(bench, HEADLINE, CPU))), ROUGH


def check_compile(bench: Bench) -> Gaps:
    found = _run(bench, HEADLINE, DEVICE, 'compile', {'compile': bench.scale.compile})
    yield 'losses', gap(_losses(found), _losses(_run(bench, HEADLINE, CPU))), ROUGH


def check_resume(bench: Bench) -> Gaps:
    start = {'load_from': str(_run(bench, HEADLINE, DEVICE) / 'epoch_1.pth')}
    found = _losses(_run(bench, HEADLINE, DEVICE, 'resume', start, resume=True))
    whole = _losses(_run(bench, HEADLINE, CPU))
    yield "the second epoch's losses", gap(found, whole[len(whole) // 2 :]), ROUGH


def check_predict(bench: Bench) -> Gaps:
    checkpoint, image = _run(bench, HEADLINE, DEVICE) / 'epoch_2.pth', bench.samples[0].read_image()
    maps = (apis.Predictor(checkpoint, device=x)(image).probability for x in (DEVICE, CPU))
    yield 'probabilities', gap(*maps), ROUGH


def _in_float32(bench: Bench, device: torch.device) -> dict[str, Any]:
    return {
        'sam': {'size': bench.scale.short_sam_size, 'precision': 'float32'},
        'cache.folder': str(bench.folder / f'cache_{device.type}'),  # each encodes for itself
        'default_hooks.pseudo_label.precision': 'float32',
        'optim_wrapper.precision': 'float32',
    }


def _run(
    bench: Bench,
    name: str,
    device: torch.device,
    variant: str = 'plain',
    options: dict[str, Any] | None = None,
    **arguments: Any,
) -> Path:
    """The work folder of two epochs, with a pass of the teacher between them."""
    if (key := f'{name}_{device.type}_{variant}') not in bench.runs:
        schedule = {
            'train_cfg.max_epochs': 2,
            'train_dataloader.num_workers': 0,  # so that both devices get the same augmentations
            'default_hooks.logger.interval': 1,
            'default_hooks.pseudo_label': {'burn_in': 1, 'interval': 1},
            'sam_views.count': 2,
            'log_processor.window_size': 1,
        }
        cfg = bench.config(name, _in_float32(bench, device) | schedule)
        # The Runner would draw the first weights on the device.
        if not (start := bench.folder / f'{name}.pth').exists():
            torch.save({'state_dict': build_model(cfg).state_dict()}, start)
        options = {'load_from': str(start), **(options or {})}
        apis.train(cfg, bench.folder / key, options=options, device=device, **arguments)
        bench.runs[key] = bench.folder / key
    return bench.runs[key]


def _losses(work_dir: Path) -> np.ndarray:
    (log,) = work_dir.glob('*/vis_data/scalars.json')
    lines = map(json.loads, log.read_text().splitlines())
    return np.array([line['loss'] for line in lines if 'loss' in line])


CHECKS: dict[str, Callable[[Bench], Gaps]] = {
    **{
        check.__name__.removeprefix('check_') + suffix: partial(check, name=name)
        for suffix, name in (('', HEADLINE), ('-fast', FAST))
        for check in (check_sam, check_labelling, check_step, check_train)
    },
    'amp': check_amp,
    'compile': check_compile,
    'resume': check_resume,
    'predict': check_predict,
}


def run(bench: Bench, names: Sequence[str]) -> bool:
    """A check that fails does not stop the others, since time on a GPU is dear."""
    results = []
    for name in names:
        try:
            with _without_tf32():
                for what, found, bound in CHECKS[name](bench):
                    results.append((name, what, found, bound, 'ok' if found <= bound else 'FAILED'))
        except Exception as error:
            traceback.print_exc()
            results.append((name, type(error).__name__, np.nan, np.nan, 'FAILED'))
    table('Check', 'Compared', 'Gap to the CPU', 'Bound', 'Result')
    for result in results:
        row(*result)
    return all(result[-1] == 'ok' for result in results)


@contextmanager
def _without_tf32() -> Iterator[None]:
    """cuDNN's float32 convolutions otherwise keep three digits."""
    before, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = before
