"""Trees, forests, word vectors, and the readers of their files."""

from rvnn_core.trees.binarizing import Binarized, binarize, unbinarize
from rvnn_core.trees.converters.dependencies import from_dependencies
from rvnn_core.trees.converters.objects import from_ast, from_nested, from_nltk, from_objects, from_spacy
from rvnn_core.trees.converters.parent_arrays import from_parents
from rvnn_core.trees.converters.spacy_parser import ParsedSentence, SpacyParser
from rvnn_core.trees.fields import Field
from rvnn_core.trees.forest import Forest, as_forest
from rvnn_core.trees.formats.brackets import parse_trees
from rvnn_core.trees.formats.files import read_trees
from rvnn_core.trees.formats.parents import read_parent_trees
from rvnn_core.trees.inputs.entities import EntityPair
from rvnn_core.trees.inputs.pairs import TreePairs
from rvnn_core.trees.names import Label, Lexicon
from rvnn_core.trees.reshape import chains, subtrees
from rvnn_core.trees.tree import Tree
from rvnn_core.trees.vectors import Vectors, read_vectors, spellings

__all__ = [
    "Binarized",
    "EntityPair",
    "Field",
    "Forest",
    "Label",
    "Lexicon",
    "ParsedSentence",
    "SpacyParser",
    "Tree",
    "TreePairs",
    "Vectors",
    "as_forest",
    "binarize",
    "chains",
    "from_ast",
    "from_dependencies",
    "from_nested",
    "from_nltk",
    "from_objects",
    "from_parents",
    "from_spacy",
    "parse_trees",
    "read_parent_trees",
    "read_trees",
    "read_vectors",
    "spellings",
    "subtrees",
    "unbinarize",
]
