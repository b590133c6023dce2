# SEE around DeepLabV3+, with two output channels.
_base_ = '../see/see_r50_cod10k_scribble.py'
norm_cfg = dict(type='BN')
model = dict(
    segmentor=dict(
        _delete_=True,
        type='EncoderDecoder',
        backbone=dict(
            type='ResNet',
            depth=50,
            init_cfg=dict(type='Pretrained', checkpoint='hf://timm/resnet50.tv_in1k'),
            strides=(1, 2, 2, 1),
            dilations=(1, 1, 1, 2),
        ),
        decode_head=dict(
            type='DepthwiseSeparableASPPHead',
            in_channels=2048,
            channels=512,
            dilations=(1, 6, 12, 18),
            c1_in_channels=256,
            c1_channels=48,
            num_classes=2,
            norm_cfg=norm_cfg,
        ),
    )
)
