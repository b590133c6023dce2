# A backbone from MMPreTrain.
_base_ = '../see/see_r50_cod10k_scribble.py'
model = dict(
    segmentor=dict(
        backbone=dict(
            _delete_=True,
            type='mmpretrain.ResNet',
            depth=18,
            out_indices=(0, 1, 2, 3),
            init_cfg=dict(type='Pretrained', checkpoint='hf://timm/resnet18.a1_in1k'),
        ),
        neck=dict(in_channels=[64, 128, 256, 512]),
        decode_head=dict(in_channels=[64, 64, 64, 64, 512]),
    )
)
