"""The relation between two entities of a sentence."""
