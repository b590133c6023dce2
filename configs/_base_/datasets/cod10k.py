# Camouflage: trained on COD10K (3,040 images) and CAMO (1,000).
_base_ = './base.py'
data_root = 'data/cod10k'
train_dataloader = dict(dataset=dict(data_root=data_root))
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(
    dataset=dict(data_root=data_root, expected_sets=['CHAMELEON', 'CAMO', 'COD10K', 'NC4K'])
)
