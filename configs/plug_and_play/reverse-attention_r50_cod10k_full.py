# Our head without HGFG, in a plain EncoderDecoder.
_base_ = '../see/see_r50_cod10k_full.py'
model = dict(
    _delete_=True,
    type='EncoderDecoder',
    data_preprocessor=_base_.data_preprocessor,
    backbone=_base_.model.segmentor.backbone,
    decode_head=dict(
        type='ReverseAttentionHead',
        in_channels=[256, 512, 1024, 2048, 2048],
        in_index=[0, 1, 2, 3, 3],
    ),
    test_cfg=dict(mode='whole'),
)
del _base_.default_hooks['mean_teacher'], _base_.default_hooks['pseudo_label']
