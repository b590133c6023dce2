_base_ = '../_base_/fast.py'
data_root = 'data/cod10k'
train_dataloader = dict(dataset=dict(data_root=data_root, annotations='points'))
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(dataset=dict(data_root=data_root))
