"""Readers of public data sets."""

from .listops import generate_listops, parse_listops, read_listops
from .semeval import parse_relations, read_relations, write_relations
from .wordnet import WordNet

__all__ = [
    "WordNet",
    "generate_listops",
    "parse_listops",
    "parse_relations",
    "read_listops",
    "read_relations",
    "write_relations",
]
