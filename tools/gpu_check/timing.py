"""Times SAM beside the stock code, a labelling pass and a step; projects the headline run."""

from collections.abc import Callable
from functools import partial

import torch
from benchmarks.common import DEVICE, row, seconds, table
from benchmarks.sam import paper_prompt, stock_decoding
from benchmarks.student import TeacherPass, build_model, make_batch, training_step
from mmengine.config import Config
from mmseg.registry import DATASETS
from segment_anything import SamPredictor
from torch.profiler import ProfilerActivity, profile

from mmseg_see.datasets.stock import attach_pool
from mmseg_see.sam import Sam
from mmseg_see.utils import hardware

from .bench import FAST, HEADLINE, Bench

IMAGES, TARGET_HOURS = 4040, 12
TARGETS = {'float32': 4, 'bfloat16': 2}  # our bfloat16 against the stock code in each


def measure(title: str, work: Callable[[], object], count: int, repeats: int) -> float:
    """Prints a row, and returns the seconds for each of ``count`` items."""
    on_gpu, busy, peak = DEVICE.type == 'cuda', '', ''
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    time = seconds(work, repeats)
    if on_gpu:
        peak = f'{torch.cuda.max_memory_allocated() / 2**30:.1f}'
        with profile(activities=[ProfilerActivity.CUDA]) as trace:
            seconds(work, 1, warm_up=False)
        kernels = (x for x in trace.events() if x.device_type == torch.autograd.DeviceType.CUDA)
        busy = f'{sum(x.time_range.elapsed_us() for x in kernels) / 1e6 / time:.0%}'
    row(title, 1000 * time / count, busy, peak)
    return time / count


def run(bench: Bench) -> None:
    torch.backends.cudnn.benchmark = True  # as the configs set it
    print()
    table('Work', 'ms each', 'GPU busy', 'Peak GiB')
    cfg = bench.config(HEADLINE)
    ours, stock = _time_sam(bench), _time_stock_sam(bench)
    first, taught, loading = _time_labelling(bench, cfg)
    steps = {p: _time_step(bench, HEADLINE, p) for p in ('float32', 'auto')}
    if torch.__version__ >= '2.2':  # the fast config names SAM 2.1
        _time_step(bench, FAST, 'auto')

    print()
    table('Result', 'Found', 'Target', 'Met')
    for (part, precision), time in stock.items():
        ratio, target = time / ours[part], TARGETS[precision]
        title = f'{part}, times as fast as stock in {precision}'
        row(title, ratio, target, 'yes' if ratio >= target else 'NO')
    hook, epochs = cfg.default_hooks.pseudo_label, cfg.train_cfg.max_epochs
    hours = {
        'encoding': hook.sam_views.count * ours['Encoder'] * IMAGES / 3600,
        'labelling': (first + len(range(hook.burn_in, epochs, hook.interval)) * taught)
        * (IMAGES / 3600),
    }
    for flag, precision in (('', 'float32'), (' with --amp', 'auto')):
        hours['training'] = epochs * max(steps[precision], loading) * IMAGES / 3600
        total, parts = sum(hours.values()), ', '.join(f'{k} {v:.1f}' for k, v in hours.items())
        title = f'Projected hours for {IMAGES} images{flag} ({parts})'
        row(title, total, TARGET_HOURS, 'yes' if total < TARGET_HOURS else 'NO')


def _time_sam(bench: Bench) -> dict[str, float]:
    """Eight views at once, as a pass sends them."""
    sample, sam = bench.samples[0], Sam(bench.sam, bench.scale.sam_size, 'bfloat16', DEVICE)
    images, prompts = [sample.read_image()] * 8, [paper_prompt(bench.masks[sample.name])] * 8
    works: dict[str, Callable[[], object]] = {
        'Encoder': partial(sam.encode, images),
        'Decoder': partial(sam.decode, sam.encode(images), prompts),
    }
    return {
        part: measure(f'{part}, ours in bfloat16, a view', work, 8, bench.scale.repeats)
        for part, work in works.items()
    }


@torch.no_grad()
def _time_stock_sam(bench: Bench) -> dict[tuple[str, str], float]:
    """One view at a time and always at 1024 pixels, as ``SamPredictor`` works."""
    sample, predictor = bench.samples[0], SamPredictor(bench.stock_sam.to(DEVICE))
    encode = partial(predictor.set_image, sample.read_image())
    features = torch.randn(64, 64, 256).numpy()
    decode = stock_decoding(predictor.model, features, paper_prompt(bench.masks[sample.name]))
    works: dict[str, Callable[[], object]] = {'Encoder': encode, 'Decoder': decode}
    times = {}
    for precision in TARGETS:
        for part, work in works.items():
            with hardware.autocast(precision, DEVICE):
                title = f'{part}, stock in {precision}, a view'
                times[part, precision] = measure(title, work, 1, bench.scale.repeats)
    bench.stock_sam.cpu()
    return times


def _time_labelling(bench: Bench, cfg: Config) -> tuple[float, float, float]:
    """Per image: the first pass, a teacher's pass, and the loader's workers together."""
    model, samples = build_model(cfg).to(DEVICE), bench.samples
    timed = partial(measure, count=len(samples), repeats=min(3, bench.scale.repeats))
    first, taught = (TeacherPass(cfg, model, p, samples, bench.masks) for p in (None, 'auto'))
    times = timed('First pass, an image', first.run), timed("Teacher's pass, an image", taught.run)
    timed('of which prompts', lambda: [paper_prompt(mask) for mask in bench.masks.values()])
    timed('of which the pool', partial(taught.keep, list(taught.label())))
    dataset = DATASETS.build(cfg.train_dataloader.dataset)
    attach_pool(dataset, taught.store)
    loading = timed('Loading, an image', lambda: [dataset[i] for i in range(len(dataset))])
    return *times, loading / max(1, cfg.train_dataloader.num_workers)


def _time_step(bench: Bench, name: str, precision: str) -> float:
    cfg = bench.config(name)
    samples = bench.samples[: cfg.train_dataloader.batch_size]
    batch = make_batch(samples, bench.masks, cfg.scale[::-1], weak=True)
    step = training_step(build_model(cfg).to(DEVICE).train(), batch, precision)
    title = f'Training {name} in {hardware.resolve_precision(precision, DEVICE)}, an image'
    return measure(title, step, len(samples), bench.scale.repeats)
