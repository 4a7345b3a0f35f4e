"""The search that merges neighbours until one tree is left."""
