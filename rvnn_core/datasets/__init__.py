"""Readers of public data sets."""

from ..trees.formats.parents import TREE_KINDS
from .download import cache_folder
from .for_lambda import for_lengths, for_to_lambda, generate_for_lambda
from .jets import parse_jets, read_jets
from .listops import generate_listops, parse_listops, read_listops
from .msrp import read_msrp
from .points import (
    generate_hulls,
    generate_tours,
    hull_scores,
    parse_pointers,
    read_pointers,
    tour_scores,
    with_shortest_tours,
)
from .public import SPLITS, load_glove, load_sick, load_sst
from .scenes import (
    STANFORD_BACKGROUND,
    find_images,
    find_scenes,
    parse_graph,
    read_graphs,
    read_pixel_labels,
    write_pixel_labels,
)
from .semeval import parse_relations, read_relations, write_relations
from .sick import parse_pairs, read_sick
from .table import Table, write_table
from .texts import LabelledTexts, read_texts, stream_lines, stream_texts
from .tree_pairs import read_source_trees, read_tree_pairs
from .word_pairs import generate_requests, read_word_pairs
from .wordnet import WordNet

__all__ = [
    "SPLITS",
    "STANFORD_BACKGROUND",
    "TREE_KINDS",
    "LabelledTexts",
    "Table",
    "WordNet",
    "cache_folder",
    "find_images",
    "find_scenes",
    "for_lengths",
    "for_to_lambda",
    "generate_for_lambda",
    "generate_hulls",
    "generate_listops",
    "generate_requests",
    "generate_tours",
    "hull_scores",
    "load_glove",
    "load_sick",
    "load_sst",
    "parse_graph",
    "parse_jets",
    "parse_listops",
    "parse_pairs",
    "parse_pointers",
    "parse_relations",
    "read_graphs",
    "read_jets",
    "read_listops",
    "read_msrp",
    "read_pixel_labels",
    "read_pointers",
    "read_relations",
    "read_sick",
    "read_source_trees",
    "read_texts",
    "read_tree_pairs",
    "read_word_pairs",
    "stream_lines",
    "stream_texts",
    "tour_scores",
    "with_shortest_tours",
    "write_pixel_labels",
    "write_relations",
    "write_table",
]
