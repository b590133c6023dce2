# MMSeg's MiT-B0.
_base_ = '../see/see_r50_cod10k_scribble.py'
model = dict(
    segmentor=dict(
        backbone=dict(
            _delete_=True,
            type='MixVisionTransformer',
            embed_dims=32,
            num_layers=[2, 2, 2, 2],
            num_heads=[1, 2, 5, 8],
            init_cfg=dict(
                type='Pretrained',
                checkpoint='https://download.openmmlab.com/mmsegmentation/v0.5/pretrain/segformer/mit_b0_20220624-7e0fe6dd.pth',
            ),
        ),
        neck=dict(in_channels=[32, 64, 160, 256]),
        decode_head=dict(in_channels=[64, 64, 64, 64, 256]),
    )
)
