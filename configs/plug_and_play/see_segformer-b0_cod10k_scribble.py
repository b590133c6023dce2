# SEE around SegFormer, with one output channel.
_base_ = '../see/see_r50_cod10k_scribble.py'
norm_cfg = dict(type='BN')
model = dict(
    segmentor=dict(
        _delete_=True,
        type='EncoderDecoder',
        backbone=dict(
            type='MixVisionTransformer',
            embed_dims=32,
            num_layers=[2, 2, 2, 2],
            num_heads=[1, 2, 5, 8],
            init_cfg=dict(
                type='Pretrained',
                checkpoint='https://download.openmmlab.com/mmsegmentation/v0.5/pretrain/segformer/mit_b0_20220624-7e0fe6dd.pth',
            ),
        ),
        decode_head=dict(
            type='SegformerHead',
            in_channels=[32, 64, 160, 256],
            in_index=[0, 1, 2, 3],
            channels=256,
            num_classes=2,
            out_channels=1,
            norm_cfg=norm_cfg,
        ),
    )
)
