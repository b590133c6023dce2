# SAM-W's network, from 1/8 of the masks.
_base_ = './sam-w_cod10k_scribble.py'

train_dataloader = dict(dataset=dict(annotations='masks', labelled_fraction=1 / 8))
