_base_ = './sam-s_cod10k_semi8.py'

train_dataloader = dict(dataset=dict(labelled_fraction=1 / 16))
