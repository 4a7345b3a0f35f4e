"""`--task scenes`: a class for each pixel of an image."""

import json
import os
from pathlib import Path
from typing import Any

import click
import numpy as np

import rvnn_core as rv

from ..console import printable
from ..task import Request, Task


class Scenes(Task):
    name, estimator = "scenes", rv.SceneParser
    predict_options = (
        click.Option(["--save-labels"], metavar="FOLDER", help="Scenes: write each image's classes there as NAME.png."),
        click.Option(["--save-picture"], metavar="FILE", help="Scenes: draw the parses in a new .html or .svg file."),
    )

    def read(self, path: str, encoding: str, **options: Any) -> tuple[list[Path], list[Path]]:
        return rv.datasets.find_scenes(path)

    def fit(self, model: rv.SceneParser, train: Any, dev: Any) -> None:
        dev_images, dev_labels = dev or (None, None)
        model.fit(*train, dev=dev_images, dev_y=dev_labels)

    def evaluate(self, model: rv.SceneParser, examples: Any) -> dict[str, float]:
        return model.evaluate(*examples)

    def predict(
        self,
        model: rv.SceneParser,
        request: Request,
        save_labels: str | None = None,
        save_picture: str | None = None,
        **options: Any,
    ) -> None:
        files = [file for path in request.typed or [str(request.path)] for file in rv.datasets.find_images(path)]
        outputs = [Path(save_labels, f"{file.stem}.png") for file in files] if save_labels else []
        _check_new([*outputs, *([Path(save_picture)] if save_picture else [])])
        if save_picture:
            rv.plot_scenes(files, model).save(save_picture)
        if save_labels:
            os.makedirs(save_labels, exist_ok=True)
        for number, file in enumerate(files):
            (pixels,) = model.predict([rv.Scene.of(file, None, model.superpixels)])
            shares = {label: float(np.mean(pixels == label)) for label in model.classes_.tolist()}
            if outputs:  # classes with names are written as their places in the model's list
                numbers = pixels if pixels.dtype.kind == "i" else sum(k * (pixels == c) for k, c in enumerate(shares))
                rv.datasets.write_pixel_labels(outputs[number], numbers)
            ranked = sorted((label for label in shares if shares[label]), key=lambda label: -shares[label])
            summary = ", ".join(f"{label} ({shares[label]:.0%})" for label in ranked)
            record = {"image": str(file), "label": ranked[0], "shares": shares}
            print(json.dumps(record) if request.as_json else printable(f"{file}: {summary}"))


def _check_new(paths: list[Path]) -> None:
    seen = set()
    for path in paths:
        if os.path.lexists(path):
            raise rv.InputError(f"{path} exists; remove it, or choose another place")
        if (name := str(path).lower()) in seen:
            raise rv.InputError(f"two images would be written to {path}; give them different names")
        seen.add(name)


TASK = Scenes()
