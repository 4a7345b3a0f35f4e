"""Options that several commands share, and those made from an estimator's settings."""

import inspect
import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, get_args

import click

import rvnn_core as rv

from .task import Task
from .tasks import TASKS

_MOST_TASKS_NAMED = 5


def _set_threads(context: click.Context, option: click.Parameter, count: int | None) -> None:
    try:
        if count is not None:
            rv.set_threads(count)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


threads = click.option(
    "--threads", type=int, metavar="N", callback=_set_threads, expose_value=False, help="The most threads to use."
)
device = click.option("--device", default="cpu", metavar="NAME", help="Where to run: cpu or cuda.  [default: cpu]")
encoding = click.option("--encoding", default="utf-8-sig", metavar="NAME", help="Of the input files.  [default: UTF-8]")


class _Setting(click.Option):
    task: str


def added(options: Iterable[click.Option]) -> Callable[[click.Command], click.Command]:
    """Of several options with one name, the command takes the first. A setting's help says what it means to whom."""

    def add(command: click.Command) -> click.Command:
        namesakes: dict[str | None, list[click.Option]] = {}
        for option in options:
            namesakes.setdefault(option.name, []).append(option)
        for first, *others in namesakes.values():
            if isinstance(first, _Setting):
                first.help = _meanings([first, *(other for other in others if isinstance(other, _Setting))])
            if first.name not in names(command.params):
                command.params.append(first)
        return command

    return add


def _meanings(settings: list[_Setting]) -> str:
    """A meaning that most tasks share comes first, and without their names."""
    tasks: dict[str, list[str]] = {}
    for setting in settings:
        if setting.help:
            tasks.setdefault(setting.help, []).append(setting.task)
    return " ".join(
        meaning if len(named) > _MOST_TASKS_NAMED else f"[{', '.join(named)}] {meaning}"
        for meaning, named in sorted(tasks.items(), key=lambda entry: -len(entry[1]))
    )


def names(options: Iterable[click.Parameter]) -> set[str]:
    return {option.name for option in options if option.name}


def settings_of(estimator: type) -> list[click.Option]:
    """An option for each number, name or switch that the estimator takes, with the help that its docstring gives."""
    docstrings = "\n".join(inspect.getdoc(kind) or "" for kind in reversed(estimator.__mro__))
    described = dict(re.findall(r"^(\w+)  +(.+)$", docstrings, re.MULTILINE))
    options = []
    for name, parameter in inspect.signature(estimator).parameters.items():
        kind, flag = (get_args(parameter.annotation) or [parameter.annotation])[0], name.replace("_", "-")
        if kind in (int, float, str):
            options.append(_Setting([f"--{flag}"], type=kind, help=described.get(name)))
        elif kind is bool and name != "verbose":
            options.append(_Setting([f"--{flag}/--no-{flag}"], default=None, help=described.get(name)))
    for option in options:
        option.task = next(task.name for task in TASKS.values() if task.estimator is estimator)
    return list(options)


def given(values: Mapping[str, Any], task: Task, accepted: Collection[str]) -> dict[str, Any]:
    """The values that the command line gave. Another task's option is refused."""
    context, chosen = click.get_current_context(), {}
    for option in context.command.params:
        if option.name in values and context.get_parameter_source(option.name) != click.core.ParameterSource.DEFAULT:
            if option.name not in accepted:
                raise click.UsageError(f"{option.opts[0]} does not apply to the task {task.name}")
            chosen[option.name] = values[option.name]
    return chosen


def as_dict(context: click.Context, option: click.Parameter, entries: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    return dict(entries)


def json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
