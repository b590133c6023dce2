_base_ = './see_r50_glass_semi8.py'
train_dataloader = dict(dataset=dict(labelled_fraction=1 / 16))
