# SEE around UPerNet, with its auxiliary head.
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
        ),
        decode_head=dict(
            type='UPerHead',
            in_channels=[256, 512, 1024, 2048],
            in_index=[0, 1, 2, 3],
            channels=512,
            num_classes=2,
            norm_cfg=norm_cfg,
        ),
        auxiliary_head=dict(
            type='FCNHead',
            in_channels=1024,
            in_index=2,
            channels=256,
            num_convs=1,
            concat_input=False,
            num_classes=2,
            norm_cfg=norm_cfg,
            loss_decode=dict(type='CrossEntropyLoss', loss_weight=0.4),
        ),
    )
)
