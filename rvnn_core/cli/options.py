"""Options that several commands share, and those made from an estimator's settings."""

import inspect
import re
from collections.abc import Callable
from typing import get_args

import click

import rvnn_core as rv


def _set_threads(context: click.Context, option: click.Parameter, count: int | None) -> None:
    try:
        if count is not None:
            rv.set_threads(count)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


threads = click.option(
    "--threads", type=int, metavar="N", callback=_set_threads, expose_value=False, help="The most threads to use."
)
encoding = click.option("--encoding", default="utf-8-sig", metavar="NAME", help="Of the input files.  [default: UTF-8]")


def settings_of(estimator: type) -> Callable[[click.Command], click.Command]:
    """Add an option for each number or name that the estimator takes, with the help that its docstring gives."""
    docstrings = "\n".join(inspect.getdoc(kind) or "" for kind in reversed(estimator.__mro__))
    described = dict(re.findall(r"^(\w+)  +(.+)$", docstrings, re.MULTILINE))

    def add(command: click.Command) -> click.Command:
        taken = {parameter.name for parameter in command.params}
        for name, parameter in inspect.signature(estimator).parameters.items():
            kind = (get_args(parameter.annotation) or [parameter.annotation])[0]
            if name not in taken and kind in (int, float, str):
                flag = f"--{name.replace('_', '-')}"
                command.params.append(click.Option([flag], type=kind, help=described.get(name)))
        return command

    return add
