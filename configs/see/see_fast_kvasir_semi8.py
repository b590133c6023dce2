_base_ = '../_base_/fast.py'
data_root = 'data/kvasir'
train_dataloader = dict(
    dataset=dict(data_root=data_root, annotations='masks', labelled_fraction=1 / 8)
)
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(dataset=dict(data_root=data_root))

# The labelled images recur within an epoch, so six hold about as many steps as the usual nine.
train_cfg = dict(max_epochs=6)
default_hooks = dict(pseudo_label=dict(burn_in=2))
