"""SAM ViT-B beside stock segment-anything."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from segment_anything import SamPredictor, sam_model_registry

from mmseg_see.annotations import Sample
from mmseg_see.cli.process import reuse_freed_memory
from mmseg_see.evaluation.measures import mask_iou
from mmseg_see.pseudo_labels.prompts import Prompter
from mmseg_see.sam import Embedding, Prompt, Sam
from mmseg_see.sam.cache import PackedEmbedding
from mmseg_see.sam.key_names import to_meta_names
from mmseg_see.utils import hardware, weights
from mmseg_see.utils.images import resize, resize_labels

from .common import DEVICE, faster, isolated, seconds

MODEL = 'facebook/sam-vit-base'


@dataclass
class SamTimes:
    stock_encode: float
    stock_decode: float
    encode: dict[str, float]  # by precision


def stock_predictor() -> SamPredictor:
    model = sam_model_registry['vit_b']()
    model.load_state_dict(to_meta_names(weights.read_weights(weights.locate(MODEL))), assign=True)
    return SamPredictor(model.to(DEVICE))


def encode_stock(image: np.ndarray) -> tuple[float, np.ndarray]:
    predictor = stock_predictor()
    time = seconds(lambda: predictor.set_image(image), 1)
    return time, predictor.features[0].permute(1, 2, 0).cpu().numpy()


def encode_ours(image: np.ndarray, precision: str) -> tuple[float, np.ndarray]:
    reuse_freed_memory()
    sam, results = Sam(MODEL, precision=precision), []
    time = seconds(lambda: results.append(sam.encode([image])[0]), 1)
    return time, results[-1].features[0].cpu().numpy()


def paper_prompt(mask: np.ndarray) -> Prompt:
    """Points, box and mask, as a teacher that has learnt the object would give."""
    region = resize_labels(mask, (352, 352))
    return Prompter().from_coarse_mask(region.astype(np.float32), region, np.random.default_rng(0))


def run(samples: list[Sample], masks: dict[str, np.ndarray]) -> SamTimes:
    image = samples[0].read_image()
    (stock_time, expected), stock_peak = isolated(encode_stock, image)
    times = {}
    for precision in dict.fromkeys(['float32', hardware.resolve_precision('auto', DEVICE)]):
        (times[precision], features), peak = isolated(encode_ours, image, precision)
        gap = f'embeddings within {np.abs(features - expected).max():.1g}'
        faster(f'SAM ViT-B encoder, {precision} (s)', stock_time, times[precision], gap)
        faster('its peak memory, with weights (MiB)', stock_peak, peak)

    sam = Sam(MODEL)
    prompts = [paper_prompt(masks[sample.name]) for sample in samples]
    embeddings = sam.encode([sample.read_image() for sample in samples])
    stock_decode = _compare_decoders(sam, embeddings[0], prompts[0])
    packed = [PackedEmbedding.pack(embedding) for embedding in embeddings]
    restored = [p.unpack(DEVICE) for p in packed]
    exact, cached = (
        sam.decode(e, prompts).logits[:, 0].cpu().numpy() > 0 for e in (embeddings, restored)
    )
    ious = [mask_iou(*pair) for pair in zip(exact, cached, strict=True)]
    size = float(np.mean([len(p.to_bytes()) for p in packed])) / 2**20
    faster(
        'Cache per view (MiB)', 2.0, size, f'mask IoU {np.mean(ious):.4f}, least {min(ious):.4f}'
    )
    return SamTimes(stock_time, stock_decode, times)


def stock_decoding(model: Any, features: np.ndarray, prompt: Prompt) -> Callable[[], torch.Tensor]:
    assert prompt.box is not None and prompt.mask is not None
    arrays = [
        np.vstack([prompt.foreground, prompt.background]) * 1024 - 0.5,
        np.array([1] * len(prompt.foreground) + [0] * len(prompt.background)),
        prompt.box.ravel() * 1024 - 0.5,
        resize(prompt.mask, (256, 256))[None],
        np.ascontiguousarray(features.transpose(2, 0, 1)),
    ]
    points, labels, box, hint, image = (
        torch.tensor(x, device=DEVICE).float()[None] for x in arrays
    )

    def decode() -> torch.Tensor:
        sparse, dense = model.prompt_encoder((points, labels), box, hint)
        positions = model.prompt_encoder.get_dense_pe()
        return model.mask_decoder(image, positions, sparse, dense, False)[0]

    return decode


@torch.no_grad()
def decode_stock(features: np.ndarray, prompt: Prompt) -> tuple[float, np.ndarray]:
    decode = stock_decoding(stock_predictor().model, features, prompt)
    return seconds(decode, 30), decode()[0, 0].cpu().numpy() > 0


def _compare_decoders(sam: Sam, embedding: Embedding, prompt: Prompt) -> float:
    """On a square frame, so that both give logits on the same grid."""
    square, features = embedding._replace(extent=(1024, 1024)), embedding.features[0].cpu().numpy()
    (baseline, expected), _ = isolated(decode_stock, features, prompt)
    ours = seconds(lambda: sam.decode([square] * 8, [prompt] * 8), 10) / 8
    same = mask_iou(sam.decode([square], [prompt]).logits[0, 0].cpu().numpy() > 0, expected)
    faster('Prompt decoding per view (s)', baseline, ours, f'mask IoU {same:.4f}')
    faster('if stock gets our allocator settings', decode_stock(features, prompt)[0], ours)
    return baseline
