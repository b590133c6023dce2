_base_ = './sam-w_cod10k_scribble.py'

train_dataloader = dict(dataset=dict(annotations='points'))
