"""Metadata is in pyproject.toml. This ships ``configs/`` as ``mmseg_see/configs``."""

from setuptools import find_namespace_packages, find_packages, setup

config_folders = find_namespace_packages('configs', exclude=['*__pycache__'])
setup(
    packages=[
        *find_packages(include=['mmseg_see*']),
        'mmseg_see.configs',
        *(f'mmseg_see.configs.{folder}' for folder in config_folders),
    ],
    package_dir={'mmseg_see.configs': 'configs'},
    package_data={'mmseg_see': ['py.typed', 'review/static/*']},
)
