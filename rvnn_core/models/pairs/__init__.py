"""Relatedness and entailment: a score or a class for a pair of trees."""
