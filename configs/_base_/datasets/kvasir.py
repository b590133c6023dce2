# Polyps: trained on 900 images of Kvasir-SEG.
_base_ = './base.py'
data_root = 'data/kvasir'
train_dataloader = dict(dataset=dict(data_root=data_root))
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(
    dataset=dict(data_root=data_root, expected_sets=['CVC-ColonDB', 'ETIS', 'Kvasir'])
)
