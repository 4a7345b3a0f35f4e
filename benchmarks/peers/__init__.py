"""Tuned implementations of the same models in other frameworks."""
