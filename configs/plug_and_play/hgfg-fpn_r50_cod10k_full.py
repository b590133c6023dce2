# HGFG in front of a stock head, in a plain EncoderDecoder.
_base_ = '../see/see_r50_cod10k_full.py'
model = dict(
    _delete_=True,
    type='EncoderDecoder',
    data_preprocessor=_base_.data_preprocessor,
    backbone=_base_.model.segmentor.backbone,
    neck=dict(type='HGFGNeck', in_channels=[256, 512, 1024, 2048]),
    decode_head=dict(
        type='FPNHead',
        in_channels=[64] * 4,
        in_index=[0, 1, 2, 3],
        feature_strides=[4, 8, 16, 32],
        channels=64,
        num_classes=2,
        norm_cfg=dict(type='BN'),
    ),
    test_cfg=dict(mode='whole'),
)
del _base_.default_hooks['mean_teacher'], _base_.default_hooks['pseudo_label']
