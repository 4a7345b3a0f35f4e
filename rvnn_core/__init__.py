"""Recursive (tree) neural networks: write a cell for one node, and run it compiled over whole forests."""

from rvnn_kernels.cpu.threads import get_threads, set_threads

from . import datasets, testing
from .autodiff import (
    Module,
    Op,
    Parameter,
    RowGradient,
    Tape,
    Tensor,
    absolute,
    concat,
    dot,
    exp,
    gradcheck,
    linear,
    log,
    log_softmax,
    maximum,
    minimum,
    quadratic,
    relu,
    sigmoid,
    softmax,
    split,
    sqrt,
    stop_gradient,
    tanh,
    where,
)
from .cells import (
    CELLS,
    LSTM,
    MVRNN,
    RNN,
    RNTN,
    SURNN,
    Average,
    ChildAttention,
    ChildSumTreeLSTM,
    Decoder,
    GatedRecNN,
    SimpleRecNN,
    TreeLSTM,
    TreeRNN,
)
from .errors import DeviceError, DivergenceError, InputError, RecordingError
from .models import (
    ListOpsClassifier,
    Neighbour,
    NodePredictions,
    NodeSimilarity,
    NodeValues,
    PairClassifier,
    PairRegressor,
    ParaphraseDetector,
    PhraseIndex,
    RelationClassifier,
    TreeAutoencoder,
    TreeClassifier,
    TreeRegressor,
    Vocabulary,
    load,
)
from .models.analysis.gates import ForgetGates, forget_gates
from .models.analysis.node_similarity import node_similarity
from .models.decoders.base import Decoded
from .models.decoders.generator import PointerGenerator
from .models.decoders.pointer import PointerNetwork
from .models.decoders.translator import TreeTranslator
from .models.grammar import PCFG, GrammarParser, Parses
from .models.merging.context import SpanRNN
from .models.merging.graph_network import RegionRNN
from .models.merging.graphs import GraphParser
from .models.merging.scenes import Scene, SceneParser
from .models.merging.sentences import SentenceParser
from .models.predictors.jets import JetTagger
from .models.text.model import looks_like_a_tree
from .models.text.reader import MAX_SENTENCE_WORDS, MAX_TEXT_CHARACTERS
from .models.text.results import TextPrediction, TextPredictions
from .models.text.sentences import split_sentences
from .models.text.tokenizers import TOKENIZERS, Tokens, tokenize
from .structure import (
    Cell,
    SlowCellWarning,
    dropout,
    fold,
    is_training,
    max_children,
    mean_children,
    softmax_children,
    sum_children,
    unfold,
)
from .structure.beam import Beam, beam_search, beam_step
from .structure.margin import MarginLoss
from .structure.memory import Memory
from .structure.merging import Merges, search_merges
from .structure.step import Step
from .training import SGD, AdaGrad, Adam, cross_entropy, relation_scores
from .training.scores.brackets import bracket_scores
from .trees import (
    Binarized,
    EntityPair,
    Field,
    Forest,
    Tree,
    TreePairs,
    Vectors,
    binarize,
    chains,
    from_ast,
    from_dependencies,
    from_nested,
    from_nltk,
    from_objects,
    from_parents,
    from_spacy,
    parse_trees,
    read_parent_trees,
    read_trees,
    read_vectors,
    subtrees,
    unbinarize,
)
from .trees.formats.expressions import format_expressions, parse_expressions
from .trees.formats.files import write_trees
from .trees.inputs.graph import Graph
from .trees.inputs.graphs import Gold, Graphs
from .trees.inputs.jet_trees import cluster_jets, jet_features
from .trees.inputs.jets import Jets
from .trees.inputs.sequences import PointerExamples, WordPairs
from .trees.textfile import each_line
from .viz import draw
from .viz.curves import plot_history
from .viz.gates import plot_gates
from .viz.matrix import plot_similarity
from .viz.phrases import plot_phrases
from .viz.picture import Picture
from .viz.scene import plot_scenes
from .viz.trees import plot_trees

__version__ = "0.3.0"

__all__ = [
    "CELLS",
    "LSTM",
    "MAX_SENTENCE_WORDS",
    "MAX_TEXT_CHARACTERS",
    "MVRNN",
    "PCFG",
    "RNN",
    "RNTN",
    "SGD",
    "SURNN",
    "TOKENIZERS",
    "AdaGrad",
    "Adam",
    "Average",
    "Beam",
    "Binarized",
    "Cell",
    "ChildAttention",
    "ChildSumTreeLSTM",
    "Decoded",
    "Decoder",
    "DeviceError",
    "DivergenceError",
    "EntityPair",
    "Field",
    "Forest",
    "ForgetGates",
    "GatedRecNN",
    "Gold",
    "GrammarParser",
    "Graph",
    "GraphParser",
    "Graphs",
    "InputError",
    "JetTagger",
    "Jets",
    "ListOpsClassifier",
    "MarginLoss",
    "Memory",
    "Merges",
    "Module",
    "Neighbour",
    "NodePredictions",
    "NodeSimilarity",
    "NodeValues",
    "Op",
    "PairClassifier",
    "PairRegressor",
    "Parameter",
    "ParaphraseDetector",
    "Parses",
    "PhraseIndex",
    "Picture",
    "PointerExamples",
    "PointerGenerator",
    "PointerNetwork",
    "RecordingError",
    "RegionRNN",
    "RelationClassifier",
    "RowGradient",
    "Scene",
    "SceneParser",
    "SentenceParser",
    "SimpleRecNN",
    "SlowCellWarning",
    "SpanRNN",
    "Step",
    "Tape",
    "Tensor",
    "TextPrediction",
    "TextPredictions",
    "Tokens",
    "Tree",
    "TreeAutoencoder",
    "TreeClassifier",
    "TreeLSTM",
    "TreePairs",
    "TreeRNN",
    "TreeRegressor",
    "TreeTranslator",
    "Vectors",
    "Vocabulary",
    "WordPairs",
    "absolute",
    "beam_search",
    "beam_step",
    "binarize",
    "bracket_scores",
    "chains",
    "cluster_jets",
    "concat",
    "cross_entropy",
    "datasets",
    "dot",
    "draw",
    "dropout",
    "each_line",
    "exp",
    "fold",
    "forget_gates",
    "format_expressions",
    "from_ast",
    "from_dependencies",
    "from_nested",
    "from_nltk",
    "from_objects",
    "from_parents",
    "from_spacy",
    "get_threads",
    "gradcheck",
    "is_training",
    "jet_features",
    "linear",
    "load",
    "log",
    "log_softmax",
    "looks_like_a_tree",
    "max_children",
    "maximum",
    "mean_children",
    "minimum",
    "node_similarity",
    "parse_expressions",
    "parse_trees",
    "plot_gates",
    "plot_history",
    "plot_phrases",
    "plot_scenes",
    "plot_similarity",
    "plot_trees",
    "quadratic",
    "read_parent_trees",
    "read_trees",
    "read_vectors",
    "relation_scores",
    "relu",
    "search_merges",
    "set_threads",
    "sigmoid",
    "softmax",
    "softmax_children",
    "split",
    "split_sentences",
    "sqrt",
    "stop_gradient",
    "subtrees",
    "sum_children",
    "tanh",
    "testing",
    "tokenize",
    "unbinarize",
    "unfold",
    "where",
    "write_trees",
]
