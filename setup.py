"""Installs the folder kernels/ as rvnn_kernels: the import name `kernels` belongs to another project."""

from setuptools import find_packages, setup

setup(
    packages=[
        *find_packages(include=["rvnn_core*"]),
        *(f"rvnn_{name}" for name in find_packages(include=["kernels*"])),
    ],
    package_dir={"rvnn_core": "rvnn_core", "rvnn_kernels": "kernels"},
    package_data={"": ["py.typed", "*.cu", "*.cuh", "*.css", "*.js", "*.safetensors"]},
)
