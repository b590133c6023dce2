# Table V's baseline: a consistency loss to the teacher, and no SAM.
_base_ = '../see/see_r50_cod10k_scribble.py'
model = dict(consistency_weight=1.0)
del _base_.default_hooks['pseudo_label']
