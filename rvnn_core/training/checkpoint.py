"""The file from which an unfinished run goes on. It is a model file with another description."""

import os
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..trees.textfile import FilePath, remove_leftovers
from . import model_file


class Saved(NamedTuple):
    run: dict[str, Any]  # what identifies the run, and whether it has `finished`
    history: list[dict[str, float]]
    state: dict[str, Any] | None  # None before the first step, and after the last
    arrays: dict[str, np.ndarray]
    is_model: bool


def read_checkpoint(path: FilePath, arrays: bool = True) -> Saved | None:
    """None if there is no such file. A model saved by a run with a checkpoint serves too.

    Without `arrays`, only the description is read.
    """
    if not os.path.lexists(path):
        return None
    description, found = model_file.read(path, arrays)
    if not isinstance(description, dict) or not description.get("run"):
        raise InputError(f"{path} is a model, not the checkpoint of a run")
    return Saved(
        description["run"], description["history"], description.get("state"), found, "estimator" in description
    )


class Checkpoint:
    def __init__(self, path: FilePath, resume: bool, seconds: float, run: dict[str, Any]) -> None:
        """`run` has the `settings`, digests of the `data` and the first `weights`, the `entropy` and the `threads`."""
        self.path, self.resume, self.seconds, self.run = path, resume, seconds, run
        self.next_time = time.monotonic() + seconds

    def begin(self) -> Saved | None:
        """What to go on from, if anything."""
        saved = read_checkpoint(self.path, arrays=self.resume)
        if saved is not None and saved.is_model and not (self.resume and saved.run["finished"]):
            raise InputError(f"{self.path} is a saved model, and a checkpoint would replace it; choose another name")
        if saved is not None and self.resume:
            self._check(saved.run)
            return saved
        if saved is not None and saved.state is not None:
            raise InputError(
                f"{self.path} holds an unfinished run. Go on with it (resume=True, --resume), or delete it (--force)"
            )
        self.write([], None, {})  # so that changed data is noticed, and a bad path, before any work is done
        return None

    def is_due(self) -> bool:
        return time.monotonic() >= self.next_time

    def write(
        self, history: list[Any], state: Mapping[str, Any] | None, arrays: Mapping[str, Any], finished: bool = False
    ) -> None:
        start = time.monotonic()
        try:
            remove_leftovers(self.path)
            model_file.write(
                self.path, {"run": self.run | {"finished": finished}, "history": history, "state": state}, arrays
            )
        finally:
            # A large model spends at most a tenth of its time on checkpoints, unless asked for every step.
            self.next_time = time.monotonic() + (self.seconds and max(self.seconds, 9 * (time.monotonic() - start)))

    def _check(self, saved: Mapping[str, Any]) -> None:
        then, now = saved["settings"], self.run["settings"]
        changes = [
            f"{name} was {then.get(name)!r} and is {now.get(name)!r}"
            for name in sorted(then.keys() | now.keys())
            if then.get(name) != now.get(name)
        ]
        if not changes and saved["data"] != self.run["data"]:
            changes = ["the training or dev data has changed"]
        if not changes and saved["weights"] != self.run["weights"]:
            changes = ["the first weights differ, as they do with other word vectors, another cell or another NumPy"]
        if changes:
            raise InputError(f"cannot resume from {self.path}: {'; '.join(changes)}")
