"""The tasks of the command line. Each module of this package is one, and holds it as `TASK`."""

import importlib
import pkgutil

import click

from ..task import Task

_FOUND = (importlib.import_module(f"{__name__}.{module.name}").TASK for module in pkgutil.iter_modules(__path__))
TASKS: dict[str, Task] = {task.name: task for task in _FOUND}

READ_OPTIONS = [option for task in TASKS.values() for option in task.read_options]
PREDICT_OPTIONS = [option for task in TASKS.values() for option in task.predict_options]


def task_of(model: object) -> Task:
    for kind in type(model).__mro__:
        for task in TASKS.values():
            if task.estimator is kind:
                return task
    raise click.ClickException(f"a {type(model).__name__} has no commands; use it from Python, with rv.load")
