# A backbone from timm.
_base_ = '../see/see_r50_cod10k_scribble.py'
model = dict(
    segmentor=dict(
        backbone=dict(_delete_=True, type='TimmBackbone', model='convnext_tiny.fb_in22k_ft_in1k'),
        neck=dict(in_channels=[96, 192, 384, 768]),
        decode_head=dict(in_channels=[64, 64, 64, 64, 768]),
    )
)
