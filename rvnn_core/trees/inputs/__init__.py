"""What models take beside single trees: pairs, entities, jets, graphs and sequences."""
