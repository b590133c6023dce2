data_preprocessor = dict(
    type='SegDataPreProcessor',
    mean=[123.675, 116.28, 103.53],
    std=[58.395, 57.12, 57.375],
    bgr_to_rgb=True,
    size_divisor=1,
)
model = dict(
    type='SEE',
    data_preprocessor=data_preprocessor,
    segmentor=dict(
        type='EncoderDecoder',
        backbone=dict(
            type='ResNet',
            depth=50,
            init_cfg=dict(type='Pretrained', checkpoint='hf://timm/resnet50.tv_in1k'),
        ),
        neck=dict(
            type='HGFGNeck',
            in_channels=[256, 512, 1024, 2048],
            channels=64,
            stages=[3],
            groups=[2, 4],
            iterations=3,
            append_raw=True,
        ),
        decode_head=dict(
            type='ReverseAttentionHead', in_channels=[64, 64, 64, 64, 2048], channels=64
        ),
    ),
    loss=dict(pseudo_weight=3.0),
)
