# Saliency: trained on DUTS-TR, with the S-DUTS scribbles or the P-DUTS points.
_base_ = './base.py'
data_root = 'data/duts'
train_dataloader = dict(dataset=dict(data_root=data_root))
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(
    dataset=dict(
        data_root=data_root, expected_sets=['DUT-OMRON', 'DUTS-TE', 'ECSSD', 'HKU-IS', 'PASCAL-S']
    )
)
