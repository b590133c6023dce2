# Table VII.
_base_ = './see_r50_cod10k_scribble.py'
default_hooks = dict(pseudo_label=dict(sam=dict(model='facebook/sam2.1-hiera-large')))
