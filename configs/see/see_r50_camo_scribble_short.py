# The paper's network, loss and optimizer, on a budget that one CPU core can meet.
# Run it with `--size 192`; docs/experiments.md has the result.
_base_ = './see_r50_camo_scribble.py'
optim_wrapper = dict(precision='auto')
train_cfg = dict(max_epochs=8)
default_hooks = dict(
    checkpoint=dict(interval=2, max_keep_ckpts=-1),
    pseudo_label=dict(
        burn_in=2,
        interval=2,
        sam=dict(model='facebook/sam2.1-hiera-tiny', size=672, precision='auto'),
        teacher_views=dict(count=2, scales=[1.0], orientations='flips', random=False),
        sam_views=dict(count=1),
    ),
)
