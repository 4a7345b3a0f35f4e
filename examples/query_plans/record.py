"""Record plans.jsonl.gz: start a private PostgreSQL server, run the templates' queries on it, and stop it.

python record.py /usr/lib/postgresql/15/bin
"""

import gzip
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).parent
QUERIES_PER_TEMPLATE, RUNS = 20, 9
SETTINGS = "-c listen_addresses= -c max_parallel_workers_per_gather=0 -c jit=off -c autovacuum=off -c fsync=off"


@contextmanager
def server(programs):
    """Yields a function that runs SQL. The server listens only on a socket in its own temporary folder."""
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments, text=None):
            options = {"user": user, "cwd": folder, "env": {"LC_ALL": "C"}, "stdout": subprocess.PIPE, "text": True}
            return subprocess.run([programs / program, *arguments], input=text, check=True, **options).stdout

        run("initdb", "-D", "data", "--auth=trust", "--no-sync")
        run("pg_ctl", "-D", "data", "-l", "log", "-o", f"{SETTINGS} -k {folder}", "start")
        try:
            yield lambda sql: run("psql", "-h", folder, "-XqAt0", "-v", "ON_ERROR_STOP=1", "postgres", text=sql)
        finally:
            run("pg_ctl", "-D", "data", "-m", "fast", "stop")


def drawn_values(rng):
    places = {"order": 10_000, "customer": 4_500, "product": 1_600, "town": 150, "day": 600, "stars": 5}
    extents = {"few": (2, 400), "days": (1, 400), "many": (20, 8_000)}  # even on a logarithmic scale
    return (
        {name: rng.randint(1, most) for name, most in places.items()}
        | {name: round(least * (most / least) ** rng.random()) for name, (least, most) in extents.items()}
        | {"status": rng.choice(["sent", "open", "returned"]), "letters": f"{rng.randrange(4096):03x}"}
    )


def explain(psql, options, queries):
    answers = psql("".join(f"EXPLAIN ({options}) {query};\n" for query in queries))
    return [json.loads(answer)[0] for answer in answers.rstrip("\0").split("\0")]


def queries(rng):
    templates = [line.split(": ", 1) for line in (HERE / "templates.sql").read_text().splitlines()[1:]]
    return [
        {"template": name, "query": template.format(**drawn_values(rng))}
        for name, template in templates
        for _ in range(QUERIES_PER_TEMPLATE)
    ]


def record(psql, rng):
    psql((HERE / "schema.sql").read_text())
    records = [entry | {"milliseconds": float("inf")} for entry in queries(rng)]
    # The stored plan is made without ANALYZE, so it holds nothing that was learnt by running the query.
    for entry, answer in zip(records, explain(psql, "FORMAT JSON", [r["query"] for r in records]), strict=True):
        entry["plan"] = answer["Plan"]
    for _ in range(RUNS):  # in a new order each time, so that a busy moment spoils only one of a query's runs
        order = rng.sample(records, len(records))
        answers = explain(psql, "ANALYZE, TIMING OFF, FORMAT JSON", [entry["query"] for entry in order])
        for entry, answer in zip(order, answers, strict=True):
            entry["milliseconds"] = min(entry["milliseconds"], answer["Execution Time"])
    return records


if __name__ == "__main__":
    with server(Path(sys.argv[1]).resolve()) as psql:
        lines = "".join(json.dumps(entry) + "\n" for entry in record(psql, random.Random(0)))
    (HERE / "plans.jsonl.gz").write_bytes(gzip.compress(lines.encode(), mtime=0))
