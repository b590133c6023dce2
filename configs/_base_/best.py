# The fast recipe with a network four times as large, which also teaches. See docs/accuracy.md.
_base_ = './fast.py'
model = dict(
    segmentor=dict(
        backbone=dict(model='vit_base_patch14_reg4_dinov2.lvd142m'),
        decode_head=dict(in_channels=[768, 768, 768, 3]),
    )
)
optim_wrapper = dict(paramwise_cfg=dict(backbone_lr_mult=0.01))
default_hooks = dict(pseudo_label=dict(interval=2))
