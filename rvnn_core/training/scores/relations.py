"""The official score of SemEval-2010 Task 8 (Hendrickx et al., 2010)."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from ...errors import InputError
from ...trees import Label


def undirected(label: object) -> str:
    return re.sub(r"\((e1,e2|e2,e1)\)$", "", str(label))


def relation_scores(
    gold: Sequence[Label], predicted: Sequence[Label | None], no_relation: str = "Other"
) -> dict[str, float]:
    """F1, precision and recall, each the mean over the relations in `gold` other than `no_relation`; and accuracy.

    A relation's two directions, "Name(e1,e2)" and "Name(e2,e1)", are counted together, but an answer in the wrong
    direction is wrong. None is a skipped answer. The official score is `macro_f1`.

    >>> relation_scores(["Part(e1,e2)", "Part(e2,e1)", "Other"], ["Part(e1,e2)", "Part(e1,e2)", "Other"])["macro_f1"]
    0.5
    """
    if len(gold) != len(predicted) or not len(gold):
        raise InputError(f"there are {len(predicted)} answers for {len(gold)} labels; give one for each, or None")
    answers = [(str(truth), str(answer)) for truth, answer in zip(gold, predicted, strict=True) if answer is not None]
    actual = Counter(map(undirected, gold))
    claimed = Counter(undirected(answer) for _, answer in answers)
    right = Counter(undirected(answer) for truth, answer in answers if truth == answer)
    relations = [name for name in actual if name != no_relation]
    each = {
        "macro_f1": [2 * right[name] / (claimed[name] + actual[name]) for name in relations],
        "macro_precision": [right[name] / max(claimed[name], 1) for name in relations],
        "macro_recall": [right[name] / actual[name] for name in relations],
    }
    return {name: fmean(scores or [0]) for name, scores in each.items()} | {"accuracy": right.total() / len(gold)}
