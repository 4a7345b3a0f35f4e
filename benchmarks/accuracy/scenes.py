"""The Stanford Background Dataset: the share of labelled pixels that get their class, five-fold by image.

`--data` is the unpacked iccv09Data. The row `flat` has the same features and layers, and no tree. Each row's settings
were chosen with `--tune`, which holds out a fifth of the first fold's training images.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from report import Scores, options, report

import rvnn_core as rv

FOLDS = 5
ROWS: dict[str, dict[str, Any]] = {
    "parser": {},
    "flat": {"ancestors": False, "tree_weight": 0, "epochs": 20, "decay": 0.9, "l2": 0.05, "input_dropout": 0.1},
}


def main() -> None:
    parser = options(__doc__, ROWS)
    parser.add_argument("--tune", action="store_true", help="score on the held-out cut, and leave the folds alone")
    arguments = parser.parse_args()
    files = zip(*rv.datasets.find_scenes(arguments.data), strict=True)
    scenes = [rv.Scene.of(image, labels) for image, labels in files]
    folds = np.array_split(np.random.default_rng(0).permutation(len(scenes)), FOLDS)
    splits = [(np.concatenate(folds[:k] + folds[k + 1 :]), folds[k]) for k in range(FOLDS)]
    if arguments.tune:
        held, *others = np.array_split(splits[0][0], FOLDS)
        splits = [(np.concatenate(others), held)]

    def run(seed: int) -> Callable[[], Scores]:
        models = [
            rv.SceneParser(**ROWS[arguments.row], random_state=seed, verbose=False).fit([scenes[i] for i in train])
            for train, _ in splits
        ]
        return lambda: pooled(models, [[scenes[i] for i in test] for _, test in splits])

    report(arguments.row, arguments.seeds, run)


def pooled(models: list[rv.SceneParser], tests: list[list[rv.Scene]]) -> Scores:
    """Over all folds' pixels together. The ceiling is the accuracy of giving each region its commonest class."""
    counts = [[np.stack(list(scene.labels.values())) for scene in test] for test in tests]
    pixels = [sum(count.sum(dtype=float) for count in fold) for fold in counts]
    scores = [model.evaluate(test) for model, test in zip(models, tests, strict=True)]
    print("folds:", *(f"{fold['pixel_accuracy']:.4f}" for fold in scores), file=sys.stderr)
    ceiling = sum(count.max(0).sum(dtype=float) for fold in counts for count in fold) / sum(pixels)
    return {name: np.average([fold[name] for fold in scores], weights=pixels) for name in scores[0]} | {
        "ceiling": ceiling
    }


if __name__ == "__main__":
    main()
