"""The unfolding autoencoder, and the paraphrase detector that compares its node vectors."""
