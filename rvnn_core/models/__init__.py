"""Estimators in scikit-learn's style."""

from .analysis.phrases import Neighbour, PhraseIndex
from .base.estimator import load
from .encoding.vocabulary import Vocabulary
from .pairs.estimators import PairClassifier, PairRegressor
from .paraphrase.autoencoder import TreeAutoencoder
from .paraphrase.detector import ParaphraseDetector
from .paraphrase.similarity import NodeSimilarity
from .predictors.classifier import NodePredictions, TreeClassifier
from .predictors.listops import ListOpsClassifier
from .predictors.regressor import NodeValues, TreeRegressor
from .relations.classifier import RelationClassifier

__all__ = [
    "ListOpsClassifier",
    "Neighbour",
    "NodePredictions",
    "NodeSimilarity",
    "NodeValues",
    "PairClassifier",
    "PairRegressor",
    "ParaphraseDetector",
    "PhraseIndex",
    "RelationClassifier",
    "TreeAutoencoder",
    "TreeClassifier",
    "TreeRegressor",
    "Vocabulary",
    "load",
]
