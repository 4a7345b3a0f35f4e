"""Public data sets and word vectors, by name. Each is downloaded once, unless a local `folder` holds it."""

from pathlib import Path

from ..errors import InputError
from ..trees import Forest, TreePairs, Vectors, read_trees, read_vectors
from ..trees.converters.spacy_parser import DEFAULT_PIPELINE
from ..trees.textfile import FilePath
from .download import Archive, locate
from .sick import layouts_in, read_sick

SPLITS = ("train", "dev", "test")

_SEMEVAL = "https://alt.qcri.org/semeval2014/task1/data/uploads/"
ARCHIVES = {
    "sst": Archive(
        "https://nlp.stanford.edu/sentiment/trainDevTestTrees_PTB.zip",
        "5c613a4f673fc74097d523a2c83f38e0cc462984d847b82c7aaf36b01cbbbfcc",
    ),
    "SICK_train": Archive(
        f"{_SEMEVAL}sick_train.zip", "097295b8ad526d80cefc7a56444424d7f39020729e589618b4d40bb654195e1a"
    ),
    "SICK_trial": Archive(
        f"{_SEMEVAL}sick_trial.zip", "8a81f25e2807f64a9419218cf4bca1eca86f2b74de03b1311cad6e3262a15e94"
    ),
    "SICK_test_annotated": Archive(
        f"{_SEMEVAL}sick_test_annotated.zip", "8a44227bb1f9d7249c0ac10cac54c5a6cc579195982b7f33fb0e3ebf5226b594"
    ),
    "glove": Archive("https://nlp.stanford.edu/data/glove.840B.300d.zip", None),
}
_SICK_FILES = {"train": "SICK_train", "dev": "SICK_trial", "test": "SICK_test_annotated"}


def load_sst(split: str, folder: FilePath | None = None) -> Forest:
    """A split of the Stanford Sentiment Treebank (Socher and others, 2013): train, dev or test."""
    path, member = locate(ARCHIVES["sst"], f"{_checked(split)}.txt", folder)
    return read_trees(path, member=member)


def load_sick(
    split: str,
    folder: FilePath | None = None,
    *,
    parses: FilePath | None = None,
    tree_kind: str = "dependency",
    pipeline: str = DEFAULT_PIPELINE,
) -> TreePairs:
    """A split of SICK (Marelli and others, 2014): train, dev (its trial split) or test.

    The official files have no trees. They come from `parses`, or else from `folder` if that has any, or else spaCy.
    """
    name = _SICK_FILES[_checked(split)]
    path, member = locate(ARCHIVES[name], f"{name}.txt", folder)
    if parses is None and folder is not None and layouts_in(Path(folder)):
        parses = folder
    return read_sick(path, member=member, parses=parses, tree_kind=tree_kind, pipeline=pipeline)


def load_glove(folder: FilePath | None = None) -> Vectors:
    """GloVe 840B, 300 wide (Pennington, Socher and Manning, 2014). The download is about 2 GB."""
    path, member = locate(ARCHIVES["glove"], "glove.840B.300d.txt", folder)
    return read_vectors(path, member=member)


def _checked(split: str) -> str:
    if split not in SPLITS:
        raise InputError(f"split must be one of {', '.join(SPLITS)}, not {split!r}")
    return split
