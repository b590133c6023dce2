# The recipe of section IV-A.
optim_wrapper = dict(
    type='MixedPrecisionOptimWrapper',
    precision='float32',
    optimizer=dict(type='Adam', lr=1e-4, betas=(0.9, 0.999)),
)
param_scheduler = dict(type='StepLR', step_size=80, gamma=0.1)
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=120, val_interval=10)
val_cfg = dict(type='OptionalValLoop')
test_cfg = dict(type='FrozenTestLoop')
default_hooks = dict(
    timer=dict(type='IterTimerHook'),
    logger=dict(type='LoggerHook', interval=50),
    param_scheduler=dict(type='ParamSchedulerHook'),
    checkpoint=dict(type='AtomicCheckpointHook', interval=1, max_keep_ckpts=2),
    sampler_seed=dict(type='EpochSeedHook'),
    guard=dict(type='RunGuardHook'),
    visualization=dict(type='SegVisualizationHook'),
    mean_teacher=dict(type='SEEMeanTeacherHook', decay=0.996),
    pseudo_label=dict(
        type='PseudoLabelHook',
        size=(352, 352),
        burn_in=1,
        interval=1,
        sam=dict(model='facebook/sam-vit-huge', size=1024),
        cache=dict(folder=None, max_gb=40),
        teacher_views=dict(count=12, scales=[0.5, 1.0, 2.0], random=True),
        # SAM resizes its input, so its views are the 8 flips and rotations.
        sam_views=dict(count=8, scales=[1.0]),
        prompter=dict(sets=['negatives+points+box+mask'], blocks=3),
        selector=dict(rule='sam'),
        judge=dict(tau_a=0.1, tau_r=0.5),
        pool=dict(size=3, wins=2),
        score_masks=None,
    ),
)
