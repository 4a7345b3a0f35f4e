"""A look inside a trained model: its forget gates, and which phrases and nodes it finds alike."""
