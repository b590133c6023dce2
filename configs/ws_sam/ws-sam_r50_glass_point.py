_base_ = '../see/see_r50_glass_point.py'
# One labelling, from the annotations: no teacher and no pool.
# Its MFG module is the neck's grouping.
del _base_.default_hooks['mean_teacher']
default_hooks = dict(pseudo_label=dict(interval=None, pool=dict(size=1)))
model = dict(loss=dict(pseudo_weight=1.0))
