# A plain ViT: the neck's `scales` makes a pyramid of four of its blocks.
_base_ = '../see/see_r50_cod10k_scribble.py'
model = dict(
    segmentor=dict(
        backbone=dict(
            _delete_=True,
            type='TimmBackbone',
            model='vit_small_patch14_dinov2.lvd142m',
            out_indices=[2, 5, 8, 11],
        ),
        neck=dict(in_channels=[384, 384, 384, 384], scales=[4, 2, 1, 0.5]),
        decode_head=dict(in_channels=[64, 64, 64, 64, 384]),
    )
)
