"""Each fast path of SAM against the stock code, with real weights."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import SAM_2, SAM_B, needs_sam_2, photo
from segment_anything import SamPredictor, sam_model_registry
from segment_anything.modeling.image_encoder import Attention

from mmseg_see.demo.camouflage import scene
from mmseg_see.sam import Prompt, Sam, layers, vit_encoder
from mmseg_see.sam.cache import PackedEmbedding
from mmseg_see.sam.key_names import to_meta_names
from mmseg_see.utils import weights
from mmseg_see.utils.errors import InputError

IMAGE, MASK = scene((300, 400), np.random.default_rng(3))
ROWS, COLUMNS = np.nonzero(MASK)
CENTRE = np.array([[COLUMNS.mean() / 400, ROWS.mean() / 300]])
BOX = np.array([[COLUMNS.min(), ROWS.min()], [COLUMNS.max(), ROWS.max()]]) / (400, 300)
CORNERS = np.array([[0.03, 0.05], [0.95, 0.9]])
PROMPTS = [Prompt(CENTRE), Prompt(box=BOX), Prompt(CENTRE, CORNERS, BOX)]


def iou(a, b):
    return float((a & b).sum() / (a | b).sum())


def in_pixels(prompt, extent):
    """Stock code takes pixel indices, to which it adds half a pixel."""
    points = np.vstack([prompt.foreground, prompt.background]) * extent[::-1] - 0.5
    labels = [1] * len(prompt.foreground) + [0] * len(prompt.background)
    box = None if prompt.box is None else (prompt.box * extent[::-1] - 0.5).ravel()
    return [
        None if x is None or not len(x) else torch.tensor(np.array(x))[None].float()
        for x in (points, labels, box)
    ]


@pytest.fixture(scope='module')
def meta_file(tmp_path_factory):
    path = tmp_path_factory.mktemp('sam') / 'sam_vit_b.pth'
    torch.save(to_meta_names(weights.read_weights(weights.locate(SAM_B))), path)
    return path


@pytest.fixture(scope='module')
def ours(meta_file):
    sam = Sam(meta_file, precision='float32', device='cpu')
    return sam, sam.encode([IMAGE])[0]


@pytest.fixture(scope='module')
def stock(meta_file, ours):
    """With our embedding: the stock encoder takes long, and has the next test."""
    predictor = SamPredictor(sam_model_registry['vit_b'](meta_file))
    predictor.features = ours[1].features[0].permute(2, 0, 1)[None]
    predictor.original_size, predictor.input_size = IMAGE.shape[:2], ours[1].extent
    predictor.is_image_set = True
    return predictor


@pytest.mark.parametrize(('size', 'depth'), [(1024, 3), (256, 12)])
def test_encoder_equals_stock(stock, meta_file, size, depth):
    """Both kinds of block at the full size, and all blocks at a smaller one."""
    sam, model = Sam(meta_file, size, 'float32', 'cpu'), copy.deepcopy(stock.model)
    encoder = model.image_encoder
    positions = F.interpolate(encoder.pos_embed.permute(0, 3, 1, 2), size // 16, mode='bicubic')
    encoder.pos_embed.data, encoder.img_size = positions.permute(0, 2, 3, 1), size
    for vit in (encoder, sam._encoder.vit):
        del vit.blocks[depth:]
    assert {block.window_size for block in encoder.blocks} == {0, 14}
    predictor = SamPredictor(model)
    predictor.set_image(IMAGE)
    (embedding,) = sam.encode([IMAGE])
    assert embedding.extent == predictor.input_size == (size * 3 // 4, size)
    assert (embedding.features[0].permute(2, 0, 1) - predictor.features[0]).abs().max() < 1e-3


def test_batched_decoder_equals_stock(stock, ours):
    sam, embedding = ours
    hint = np.zeros((192, 256), np.float32)
    hint[60:140, 80:190] = 1
    prompts = [*PROMPTS, Prompt(CENTRE, mask=hint)]
    # _decode takes them as one batch, so the short prompts are padded.
    with torch.no_grad():
        logits, scores = sam._decode([embedding] * len(prompts), prompts)
    padded_hint = F.pad(torch.tensor(hint), (0, 0, 0, 64))[None, None]
    for prompt, our_logits, our_scores in zip(prompts, logits, scores, strict=True):
        arguments = in_pixels(prompt, embedding.extent)
        arguments.append(None if prompt.mask is None else padded_hint)
        answers = [stock.predict_torch(*arguments, multimask_output=m) for m in (False, True)]
        masks, quality, _ = (torch.cat(part, 1)[0] for part in zip(*answers, strict=True))
        assert torch.allclose(our_scores, quality, atol=1e-3)
        full = F.interpolate(our_logits[None], (300, 400), mode='bilinear')[0] > 0
        assert (full == masks).float().mean() > 0.995


def test_decoder_logits_equal_stock_on_a_square(stock, ours):
    sam, embedding = ours
    logits = sam.decode([embedding._replace(extent=(1024, 1024))], PROMPTS[2:]).logits
    expected = stock.predict_torch(*in_pixels(PROMPTS[2], (1024, 1024)))[2]
    assert torch.allclose(logits[:, 1:], expected, atol=5e-3)


def test_cached_form_is_half_size_and_gives_the_same_mask(ours):
    sam, embedding = ours
    data = PackedEmbedding.pack(embedding).to_bytes()
    assert len(data) <= 2**20
    restored = PackedEmbedding.from_bytes(data).unpack(sam.device)
    exact, cached = sam.decode([embedding, restored], PROMPTS[2:] * 2).logits[:, 0] > 0
    assert iou(exact, cached) >= 0.99
    mask = F.interpolate(exact[None, None].float(), (300, 400))[0, 0] > 0
    assert iou(mask, torch.tensor(MASK)) > 0.8


@needs_sam_2
def test_sam_2_equals_transformers():
    from transformers import Sam2Model

    sam = Sam(SAM_2, precision='float32', device='cpu')
    (embedding,) = sam.encode([IMAGE])
    model = Sam2Model.from_pretrained(SAM_2).eval()
    model.mask_decoder.dynamic_multimask_via_stability = False
    pixels = sam._normalise(sam.fit(IMAGE)).permute(2, 0, 1)[None]
    with torch.no_grad():
        levels = model.get_image_embeddings(pixels)
    for level, expected in zip(embedding.features, levels[::-1], strict=True):
        assert (level.permute(2, 0, 1) - expected[0]).abs().max() < 1e-3
    for prompt in PROMPTS:
        points, labels, box = (x if x is None else x[None] for x in in_pixels(prompt, (1024, 1024)))
        with torch.no_grad():
            expected = model(
                image_embeddings=levels,
                input_points=points,
                input_labels=labels if labels is None else labels.long(),
                input_boxes=box,
            )
        logits, scores = sam.decode([embedding], [prompt])
        assert torch.allclose(logits[:, 1:], expected.pred_masks[0], atol=1e-2)
        assert torch.allclose(scores[:, 1:], expected.iou_scores[0], atol=1e-3)


@pytest.mark.parametrize('budget', [100, 5000, 10**6])
def test_attention_equals_stock_however_it_is_chunked(budget, monkeypatch):
    monkeypatch.setitem(vit_encoder.BIAS_BUDGET, 'cpu', budget)
    layer = Attention(24, 3, use_rel_pos=True, input_size=(8, 8))
    for table in (layer.rel_pos_h, layer.rel_pos_w):
        torch.nn.init.normal_(table)
    x = torch.randn(2, 6, 6, 24)
    expected = layer(x)
    layer.__class__ = vit_encoder.ChunkedAttention
    assert torch.allclose(layer(x), expected, atol=1e-5)


@pytest.mark.parametrize('budget', [1, 500, 10**6])
@pytest.mark.parametrize(('dtype', 'tolerance'), [(torch.float32, 1e-5), (torch.bfloat16, 0.05)])
def test_attention_equals_its_definition_and_ignores_padding(budget, dtype, tolerance, monkeypatch):
    monkeypatch.setattr(layers, 'SCORE_BUDGET', budget)
    query, key, value = (torch.randn(3, tokens, 16).to(dtype) for tokens in (11, 7, 7))
    lengths = torch.tensor([7, 1, 4])
    found = layers.attention(query, key, value, 2, torch.arange(7) < lengths[:, None])
    for item, length in enumerate(lengths):
        for head in (slice(8), slice(8, 16)):
            q, k, v = (x[item, :, head].float() for x in (query, key, value))
            expected = (q @ k[:length].T / 8**0.5).softmax(1) @ v[:length]
            assert torch.allclose(found[item, :, head].float(), expected, atol=tolerance)


def test_linear_as_convolution():
    x, weight, bias = torch.randn(3, 700, 64), torch.randn(48, 64), torch.randn(48)
    assert torch.allclose(layers.linear(x, weight, bias), F.linear(x, weight, bias), atol=1e-4)


@pytest.mark.parametrize('model', [SAM_B, pytest.param(SAM_2, marks=needs_sam_2)])
def test_bfloat16_gives_nearly_the_same_mask(model):
    masks = []
    for precision in ('float32', 'bfloat16'):
        sam = Sam(model, 256, precision, 'cpu')
        masks.append(sam.decode(sam.encode([IMAGE]), PROMPTS[2:]).logits[0, 0] > 0)
    assert iou(*masks) > 0.97


def test_a_thin_image_is_legal():
    sam = Sam(SAM_B, 128)
    logits = sam.decode(sam.encode([photo((3, 900))]), PROMPTS[:1]).logits
    assert logits.shape == (1, 4, 32, 32)


def test_absent_weights_say_what_to_download(monkeypatch, tmp_path):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr('huggingface_hub.hf_hub_download', offline)
    with pytest.raises(InputError, match=r'Download https://huggingface.co/no/sam/'):
        Sam('no/sam').encode([IMAGE])
    with pytest.raises(InputError, match=r'sam_vit_h\.pth: no such file'):
        Sam(tmp_path / 'sam_vit_h.pth').encode([IMAGE])
    torch.save({'other': torch.ones(1)}, tmp_path / 'other.pth')
    with pytest.raises(InputError, match="not SAM's weights"):
        Sam(tmp_path / 'other.pth').encode([IMAGE])
