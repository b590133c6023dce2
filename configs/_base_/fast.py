# The recipe for a laptop: one for all tasks. See docs/accuracy.md.
_base_ = [
    './models/see_r50.py',
    './datasets/base.py',
    './schedules/see_120e.py',
    './default_runtime.py',
]
scale = (224, 224)
model = dict(
    predict_on='teacher',
    segmentor=dict(
        backbone=dict(
            _delete_=True,
            type='TimmBackbone',
            model='vit_small_patch14_reg4_dinov2.lvd142m',
            out_indices=[5, 8, 11],
            frozen=3,
            img_size=224,
            with_image=True,
        ),
        neck=None,  # HGFG does not pay in so short a run
        decode_head=dict(_delete_=True, type='SharpHead', in_channels=[384, 384, 384, 3]),
    ),
    # The labels hold the marks already, and a loss on two clicks makes for noisy steps.
    loss=dict(
        pseudo_weight=1.0,
        sparse_weight=0.05,
        weigh_pixels=False,
        harden=True,
        false_alarm_weight=0.05,
        even_out_empty=True,
    ),
)
train_pipeline = [
    dict(type='LoadAtScale', scale=(308, 308), keep_ratio=False),
    dict(type='RandomWindow', crop_size=scale, span=(1.0, 1.45)),
    dict(type='RandomFlip', prob=[0.4, 0.1, 0.1], direction=['horizontal', 'vertical', 'diagonal']),
    dict(
        type='PhotoMetricDistortion',
        brightness_delta=24,
        contrast_range=(0.7, 1.3),
        saturation_range=(0.7, 1.3),
        hue_delta=6,
    ),
    dict(type='PackSegInputs'),
]
test_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='Resize', scale=(308, 308), keep_ratio=False),
    dict(type='LoadAnnotations'),
    dict(type='PackSegInputs'),
]
tta_pipeline = [*test_pipeline[:2], _base_.tta_pipeline[-1]]
train_dataloader = dict(batch_size=8, num_workers=0, dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(num_workers=0, dataset=dict(pipeline=test_pipeline))
test_dataloader = dict(num_workers=0, dataset=dict(pipeline=test_pipeline))

optim_wrapper = dict(
    precision='auto',
    optimizer=dict(_delete_=True, type='AdamW', lr=3e-3, weight_decay=0.01, fused=True),
    constructor='BackboneRateConstructor',
    paramwise_cfg=dict(backbone_lr_mult=0.02),
    clip_grad=dict(max_norm=5.0),
)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.05, by_epoch=False, end=10),
    dict(type='CosineAnnealingLR', eta_min_ratio=0.01, convert_to_iter_based=True),
]
train_cfg = dict(max_epochs=4, val_interval=1)
default_hooks = dict(
    mean_teacher=dict(decay=0.98),
    pseudo_label=dict(
        size=scale,
        burn_in=2,  # a teacher that is asked too soon makes the labels worse
        interval=None,  # the quick teacher's labels train a model as well as the mean teacher's
        sam=dict(model='facebook/sam2.1-hiera-tiny', size=672, precision='auto'),
        teacher_views=dict(count=2, scales=[1.0], orientations='flips', random=False),
        sam_views=dict(count=1),
        prompter=dict(sets=['', 'negatives+box', 'points+mask'], only_marked=True, corrects=True),
        selector=dict(rule='agreement'),
        zoom=dict(below=0.2),
        quick_teacher=dict(rounds=2),
        pool=dict(size=1, wins=0),
    ),
)
