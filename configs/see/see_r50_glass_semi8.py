_base_ = [
    '../_base_/models/see_r50.py',
    '../_base_/datasets/glass.py',
    '../_base_/schedules/see_120e.py',
    '../_base_/default_runtime.py',
]
train_dataloader = dict(dataset=dict(annotations='masks', labelled_fraction=1 / 8))
# The teacher must learn from the masks before it can prompt SAM.
default_hooks = dict(pseudo_label=dict(burn_in=5))
