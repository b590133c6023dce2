# Glass: trained on GDD (2,980 images) and GSD (3,202).
_base_ = './base.py'
data_root = 'data/glass'
train_dataloader = dict(dataset=dict(data_root=data_root))
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(dataset=dict(data_root=data_root, expected_sets=['GDD', 'GSD']))
