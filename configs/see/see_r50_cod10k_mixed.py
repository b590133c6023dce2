# Each image may have any of these, or nothing. A mask settles its image.
_base_ = './see_r50_cod10k_scribble.py'
train_dataloader = dict(dataset=dict(annotations=['masks', 'scribbles', 'points', 'boxes']))
