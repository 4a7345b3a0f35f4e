"""The rate of a large matrix product: NumPy's on a CPU, CuPy's on a GPU."""

from argparse import Namespace
from importlib import import_module

from peers.protocol import Job, Result, best_of, serve

_PRODUCTS = 4  # in a pass


def measure(job: Job, options: Namespace) -> Result:
    xp = import_module("cupy" if options.device == "cuda" else "numpy")
    a, b, c = (xp.random.rand(job.dim, job.dim).astype(job.dtype) for _ in range(3))

    def run() -> float:
        for _ in range(_PRODUCTS):
            xp.matmul(a, b, out=c)
        return float(c[0, 0])  # waits for a GPU

    run()
    return {"gflops": _PRODUCTS * 2 * job.dim**3 / best_of(run)[0] / 1e9}


if __name__ == "__main__":
    serve(measure)
