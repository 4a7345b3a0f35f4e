"""From raw text to trees: tokenisers, sentences, tree builders, and results in terms of the text."""
