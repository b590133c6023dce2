_base_ = [
    '../_base_/models/see_r50.py',
    '../_base_/datasets/camo.py',
    '../_base_/schedules/see_120e.py',
    '../_base_/default_runtime.py',
]
train_dataloader = dict(dataset=dict(annotations='points'))
