_base_ = '../_base_/fast.py'
data_root = 'data/kvasir'
train_dataloader = dict(
    dataset=dict(data_root=data_root, annotations='masks', labelled_fraction=1 / 8)
)
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(dataset=dict(data_root=data_root))
default_hooks = dict(pseudo_label=dict(interval=2))
