# MMSeg's Swin-T.
_base_ = '../see/see_r50_cod10k_scribble.py'
model = dict(
    segmentor=dict(
        backbone=dict(
            _delete_=True,
            type='SwinTransformer',
            init_cfg=dict(
                type='Pretrained',
                checkpoint='https://download.openmmlab.com/mmsegmentation/v0.5/pretrain/swin/swin_tiny_patch4_window7_224_20220317-1cdeb081.pth',
            ),
        ),
        neck=dict(in_channels=[96, 192, 384, 768]),
        decode_head=dict(in_channels=[64, 64, 64, 64, 768]),
    )
)
