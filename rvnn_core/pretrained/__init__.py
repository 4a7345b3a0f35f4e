"""The bundled English sentiment model, with its parser. The file holds weights and a vocabulary, and no sentences.

recipes/sentiment.py in the repository trains it from:

- the Stanford Sentiment Treebank: Socher, Perelygin, Wu, Chuang, Manning, Ng and Potts, "Recursive Deep Models for
  Semantic Compositionality Over a Sentiment Treebank", EMNLP 2013;
- the word vectors of spaCy's en_core_web_lg 3.8.0 (Explosion; CC0), which build on GloVe: Pennington, Socher and
  Manning, EMNLP 2014.
"""

import os
from pathlib import Path

SENTIMENT = Path(__file__).with_name("sentiment.safetensors")


def located(path: str | os.PathLike[str]) -> str | os.PathLike[str]:
    """The name "sentiment" stands for the bundled model, unless a file has that name."""
    return SENTIMENT if path == "sentiment" and not os.path.isfile(path) else path
