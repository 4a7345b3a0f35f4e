import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracles import assert_identical, compiled_passes, fold_all
from strategies import random_forest, strong_cell, word_table

import rvnn_core as rv


@pytest.fixture
def job(set_threads):
    set_threads(2)
    forest = random_forest(30, 8)
    return strong_cell("rntn", 25, dtype=np.float32), forest, word_table(forest, 25, np.float32)


@pytest.mark.cpu_kernels
def test_python_threads_share_a_cell(job):
    cell, forest, table = job
    batches = [forest[i:] for i in range(8)]
    with compiled_passes() as lanes, ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda batch: fold_all(cell, batch, table), batches * 4))
    assert set(lanes) == {2}
    for batch, found in zip(batches * 4, results, strict=True):
        assert_identical(found, fold_all(cell, batch, table))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
@pytest.mark.cpu_kernels
def test_folding_after_fork(job):
    with compiled_passes() as lanes:
        expected = fold_all(*job)
    assert lanes == [2]
    context = multiprocessing.get_context("fork")
    child = context.Process(target=lambda: assert_identical(fold_all(*job), expected), daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


@pytest.mark.parametrize("count", [0, -1, 65, 1.5, None])
def test_bad_thread_counts(count):
    with pytest.raises(ValueError, match="number of threads"):
        rv.set_threads(count)
