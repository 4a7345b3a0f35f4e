"""What the tasks that decode share."""

import json
import os
from typing import Any

import click

import rvnn_core as rv

from .console import note, printable
from .task import Request, Task

MAX_SIZE = click.Option(["--max-size"], type=int, metavar="N", help="Decoders: the most nodes or steps in an output.")
BEAM = click.Option(["--beam"], type=int, metavar="N", help="Decoders: how many hypotheses to keep; 1 is greedy.")
SEARCH_OPTIONS = BEAM, MAX_SIZE


class DecodingTask(Task):
    """A subclass overrides `read`, `inputs` and `written`. Its predict options are settings of the model."""

    def inputs(self, model: Any, request: Request) -> Any:
        raise NotImplementedError

    def written(self, outputs: Any) -> list[Any]:
        """Each output as text, or as a list that a line shows with spaces between."""
        raise NotImplementedError

    def predict(self, model: Any, request: Request, **options: Any) -> None:
        for text in request.typed:
            if os.path.splitext(text)[1] and os.path.isfile(text):
                raise rv.InputError(f"{text} is a file; pass it with --input")
        apply_search_options(model, options)
        outputs, scores, finished = model.decode(self.inputs(model, request))
        for output, score, whole in zip(self.written(outputs), scores.tolist(), finished.tolist(), strict=True):
            if request.as_json:
                print(json.dumps({"output": output, "log_probability": score, "finished": whole}))
            else:
                print(_line(output))
        if not finished.all():
            note(f"{(~finished).sum():,} of {len(finished):,} outputs were cut off; raise --max-size")


def apply_search_options(model: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Set those that are the model's settings, and return the others."""
    settings = {name: options[name] for name in (option.name for option in SEARCH_OPTIONS) if name in options}
    model.set_params(**settings)
    return {name: value for name, value in options.items() if name not in settings}


def _line(output: Any) -> str:
    text = output if isinstance(output, str) else " ".join(map(str, output))
    return text if text.isprintable() and text.isascii() else printable(text)


def arguments(request: Request) -> list[str]:
    """What a message calls each typed input."""
    return [f"argument {number}" for number in range(1, len(request.typed) + 1)]
