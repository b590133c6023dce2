_base_ = '../see/see_r50_duts_scribble.py'
# One labelling, from the annotations: no teacher and no pool. MFG is the neck's grouping.
default_hooks = dict(
    mean_teacher=None,
    pseudo_label=dict(interval=None, pool=dict(size=1)),
)
model = dict(loss=dict(pseudo_weight=1.0))
