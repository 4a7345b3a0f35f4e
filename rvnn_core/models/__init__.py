"""Estimators in scikit-learn's style."""

from .autoencoder import TreeAutoencoder
from .classifier import NodePredictions, TreeClassifier
from .estimator import load
from .vocabulary import Vocabulary

__all__ = ["NodePredictions", "TreeAutoencoder", "TreeClassifier", "Vocabulary", "load"]
