# Camouflage: CAMO alone, a quarter of the paper's training set.
_base_ = './base.py'
data_root = 'data/camo'
train_dataloader = dict(dataset=dict(data_root=data_root))
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(dataset=dict(data_root=data_root))
