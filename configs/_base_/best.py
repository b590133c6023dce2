# The fast recipe with a network four times as large, on larger images. See docs/accuracy.md.
_base_ = './fast.py'
backbone = 'vit_base_patch14_reg4_dinov2.lvd142m'
model = dict(
    segmentor=dict(
        backbone=dict(model=backbone, frozen=4),
        decode_head=dict(in_channels=[768, 768, 768, 3]),
    )
)
scale = (280, 280)
train_pipeline = [
    dict(type='LoadAtScale', scale=(392, 392), keep_ratio=False),
    dict(type='RandomWindow', crop_size=scale, span=(1.0, 1.45)),
    *_base_.train_pipeline[2:],
]
test_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='Resize', scale=(392, 392), keep_ratio=False),
    *_base_.test_pipeline[2:],
]
tta_pipeline = [*test_pipeline[:2], _base_.tta_pipeline[-1]]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))

optim_wrapper = dict(paramwise_cfg=dict(backbone_lr_mult=0.01))
train_cfg = dict(max_epochs=3)
default_hooks = dict(pseudo_label=dict(quick_teacher=dict(backbone=backbone)))
