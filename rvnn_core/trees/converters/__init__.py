"""Forests from what a program already holds: objects, arrays of parents, and dependency parses."""
