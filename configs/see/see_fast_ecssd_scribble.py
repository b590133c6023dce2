_base_ = '../_base_/fast.py'
data_root = 'data/ecssd'
train_dataloader = dict(dataset=dict(data_root=data_root, annotations='scribbles'))
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(dataset=dict(data_root=data_root))
