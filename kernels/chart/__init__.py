"""Chart parsing with a weighted grammar: CKY, and the k best derivations."""
