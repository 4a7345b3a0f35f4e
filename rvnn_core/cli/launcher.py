"""`rvnn train` under `mpiexec`: its processes train one model together."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

import rvnn_core as rv

from .console import explain, note

_SIZES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")  # set by the launchers of MPICH and Intel MPI, and of Open MPI


def world() -> Any:
    """The communicator of all processes that were launched together, or None for a single one."""
    launched = next((os.environ[name] for name in _SIZES if name in os.environ), "1")
    if launched == "1":
        return None
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise rv.InputError(
            f"{launched} processes were launched, and sharing a run needs the extra mpi: pip install '.[mpi]' ({error})"
        ) from None
    if str(MPI.COMM_WORLD.Get_size()) != launched:
        raise rv.InputError("mpiexec and mpi4py belong to different MPI libraries, so the processes cannot meet")
    if click.get_current_context().get_parameter_source("threads") == click.core.ParameterSource.DEFAULT:
        neighbours = MPI.COMM_WORLD.Split_type(MPI.COMM_TYPE_SHARED).Get_size()
        rv.set_threads(max(1, min(rv.get_threads(), (os.cpu_count() or 1) // neighbours)))
    return MPI.COMM_WORLD


@contextmanager
def ending_together(communicator: Any) -> Iterator[None]:
    """If one process fails, the others would wait for it for ever."""
    try:
        yield
    except (click.exceptions.Exit, rv.DivergenceError):
        raise  # all processes end so, and the first must have time to save
    except Exception as error:
        if communicator is None:
            raise
        note(f"Error in process {communicator.Get_rank()}: {explain(error)}")
        time.sleep(1)  # or the launcher may end before it has passed the message on
        communicator.Abort(1)
