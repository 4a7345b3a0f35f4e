"""What every model builds on: its settings, its weights, training, saving and loading."""
