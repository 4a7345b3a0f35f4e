"""Readers of public data sets."""

from .listops import generate_listops, parse_listops, read_listops

__all__ = ["generate_listops", "parse_listops", "read_listops"]
