"""A class or a number for each single tree, and for each of its nodes."""
