"""Where a trained model goes: checked before training, and written however training ends."""

import itertools
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

import rvnn_core as rv

from .console import INTERRUPTED, note, printable
from .outputs import check_output


class Destination:
    def __init__(self, path: str, force: bool, inputs: Iterable[str | None], checkpoint: str, resume: bool) -> None:
        self.name, self.path, self.checkpoint = path, Path(os.path.realpath(path)), Path(checkpoint)
        if os.path.realpath(checkpoint) == str(self.path):
            raise rv.InputError("--checkpoint and --out must be different files")
        self.restarts = force and not resume
        self.force = force or (resume and self.path.is_file() and self._is_of_this_run())
        check_output(path, self.force, inputs)
        if resume and not self.checkpoint.exists() and (_run_in(self.path) or {}).get("finished"):
            self.checkpoint = self.path  # it is only read, to check that the data and the settings are the same

    def _is_of_this_run(self) -> bool:
        """Ctrl-C leaves a model, and a kill in the moment of saving an empty file."""
        of_model, of_checkpoint = _run_in(self.path), _run_in(self.checkpoint)
        if of_checkpoint is None:
            return of_model is not None and of_model["finished"]
        same = of_model is not None and all(of_model[part] == of_checkpoint[part] for part in ("settings", "data"))
        return same or self.path.stat().st_size == 0

    def train(self, model: Any, fit: Callable[[], object]) -> None:
        """Call `fit`, and save whatever it has learnt, also after Ctrl-C or divergence."""
        if self.restarts and _run_in(self.checkpoint):
            self.checkpoint.unlink()
        try:
            fit()
        except KeyboardInterrupt:
            if hasattr(model, "history_"):
                note(f"interrupted, and --resume goes on; saved the best weights so far to {self._save(model)}")
            else:
                note("interrupted before the first training step; nothing was saved")
            raise click.exceptions.Exit(INTERRUPTED) from None
        except rv.DivergenceError as error:
            ending = f"Saved them to {self._save(model)}" if getattr(model, "history_", None) else "Nothing was saved"
            self.checkpoint.unlink(missing_ok=True)  # it would diverge again
            raise rv.DivergenceError(f"{error}. {ending}") from error
        if self.checkpoint == self.path:
            return print(printable(f"{self.name} is the finished model"))
        saved = self._save(model)
        self.checkpoint.unlink(missing_ok=True)
        print(printable(f"saved {saved}"))
        if saved != self.name:
            raise click.exceptions.Exit(1)  # a script must not go on to use the other file

    def _save(self, model: Any) -> str:
        if self.force:
            model.save(self.name)
            return self.name
        path = self._claim()
        try:
            model.save(path)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        if path == self.path:
            return self.name
        note(f"{self.name} appeared during training and is left as it is; the model is in {path}")
        return str(path)

    def _claim(self) -> Path:
        """Create the file, or else the first free one of name.1.ext, name.2.ext, ..., so that no other run can."""
        path, numbers = self.path, itertools.count(1)
        while True:
            try:
                path.touch(exist_ok=False)
            except FileExistsError:
                path = self.path.with_stem(f"{self.path.stem}.{next(numbers)}")
            else:
                return path


def _run_in(path: Path) -> dict[str, Any] | None:
    try:
        saved = rv.training.read_checkpoint(path, arrays=False)
    except (rv.InputError, OSError):
        return None
    return saved and saved.run
