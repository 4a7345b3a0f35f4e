"""Estimators in scikit-learn's style."""

from .autoencoder import TreeAutoencoder
from .classifier import NodePredictions, TreeClassifier
from .estimator import load
from .listops import ListOpsClassifier
from .pairs import PairClassifier, PairRegressor
from .paraphrase import ParaphraseDetector
from .phrases import Neighbour, PhraseIndex
from .relations import RelationClassifier
from .similarity import NodeSimilarity
from .vocabulary import Vocabulary

__all__ = [
    "ListOpsClassifier",
    "Neighbour",
    "NodePredictions",
    "NodeSimilarity",
    "PairClassifier",
    "PairRegressor",
    "ParaphraseDetector",
    "PhraseIndex",
    "RelationClassifier",
    "TreeAutoencoder",
    "TreeClassifier",
    "Vocabulary",
    "load",
]
