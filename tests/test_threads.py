"""Cells and models are safe from several threads, and after fork."""

import copy
import multiprocessing
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from estimators import CASES, assert_same_answers, each_kind, trained
from numba.core.compiler_lock import global_compiler_lock
from oracles import assert_identical, compiled_passes, fold_all
from strategies import random_forest, strong_cell, word_table

import rvnn_core as rv
from rvnn_core.structure.plan import MACHINES

PATIENCE = 60  # seconds, after which a child counts as deadlocked


def forks(test):
    test = pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")(test)
    return pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")(pytest.mark.cpu_kernels(test))


def assert_passes_after_fork(check):
    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(PATIENCE)
    outcome = child.exitcode
    child.kill()
    assert outcome == 0


@pytest.fixture
def frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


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


@forks
def test_folding_after_fork(job):
    with compiled_passes() as lanes:
        expected = fold_all(*job)
    assert lanes == [2]
    assert_passes_after_fork(lambda: assert_identical(fold_all(*job), expected))


@each_kind
@pytest.mark.cpu_kernels
def test_threads_share_a_model_while_others_train_theirs(name, frequent_switches):
    case, model = CASES[name], copy.deepcopy(trained(name)[0])  # a copy has yet to record its cell and pack its weights
    start = threading.Barrier(6)

    def work(number):
        start.wait()
        for _ in range(3):
            assert_same_answers(name, model if number < 4 else case.new().fit(case.inputs, case.y))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))


@each_kind
@forks
def test_a_model_predicts_and_trains_after_a_fork_during_a_prediction(name, frequent_switches):
    case, model = CASES[name], trained(name)[0]
    begun, stop = threading.Event(), threading.Event()

    def keep_predicting():
        while not stop.wait(0.001):
            begun.set()
            assert_same_answers(name, model)

    def use():
        assert_same_answers(name, model)
        assert_same_answers(name, case.new().fit(case.inputs, case.y))

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(keep_predicting)
        try:
            begun.wait()
            assert_passes_after_fork(use)
        finally:
            stop.set()
    other.result()


@forks
def test_a_fork_while_another_thread_packs_the_weights(monkeypatch):
    model, load = copy.deepcopy(trained("TreeClassifier")[0]), MACHINES["cpu"].load
    packing, forked, parent = threading.Event(), threading.Event(), os.getpid()

    def held_up(machine, weights):
        if os.getpid() == parent:
            packing.set()
            forked.wait()
        load(machine, weights)

    monkeypatch.setattr(MACHINES["cpu"], "load", held_up)
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(assert_same_answers, "TreeClassifier", model)
        try:
            assert packing.wait(PATIENCE)
            assert_passes_after_fork(lambda: assert_same_answers("TreeClassifier", model))
        finally:
            forked.set()
    other.result()


@forks
def test_a_fork_while_another_thread_loads_a_kernel():
    loading = threading.Event()

    def hold_the_compiler():
        with global_compiler_lock:
            loading.set()
            time.sleep(0.2)

    def compile_something():
        assert numba.njit(lambda x: x + 1)(1) == 2

    with ThreadPoolExecutor(1) as pool:
        pool.submit(hold_the_compiler)
        loading.wait()
        assert_passes_after_fork(compile_something)


@pytest.mark.parametrize("count", [0, -1, 65, 1.5, None])
def test_bad_thread_counts(count):
    with pytest.raises(ValueError, match="number of threads"):
        rv.set_threads(count)
