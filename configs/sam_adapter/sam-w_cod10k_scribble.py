# SAM's encoder, tuned through adapters under a mean teacher, from scribbles.
_base_ = '../see/see_r50_cod10k_scribble.py'
model = dict(
    consistency_weight=1.0,
    segmentor=dict(
        _delete_=True,
        type='EncoderDecoder',
        backbone=dict(type='SAMAdapterBackbone', model='facebook/sam-vit-huge'),
        decode_head=dict(
            type='FCNHead', in_channels=256, channels=64, num_classes=2, norm_cfg=dict(type='BN')
        ),
    ),
)
del _base_.default_hooks['pseudo_label']
