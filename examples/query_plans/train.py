"""Predict a query's run time from its PostgreSQL plan, for templates of queries that training never saw."""

import gzip
import json
from pathlib import Path

import numpy as np

import rvnn_core as rv

FIELDS = ["Startup Cost", "Total Cost", "Plan Rows", "Plan Width"]  # the planner's estimates: nothing is measured
FIELDS += ["Relation Name", "Parent Relationship", "Join Type", "Strategy"]

with gzip.open(Path(__file__).with_name("plans.jsonl.gz"), "rt") as lines:
    records = [json.loads(line) for line in lines]
plans = rv.from_objects([record["plan"] for record in records], "Plans", word="Node Type", fields=FIELDS)
times, templates = (np.array([record[key] for record in records]) for key in ("milliseconds", "template"))


def q_errors(predicted, measured):
    """By what factor each prediction is off; 1 is exact."""
    return np.maximum(predicted / measured, measured / predicted)


if __name__ == "__main__":
    held_out = np.isin(templates, np.unique(templates)[::4])
    model = rv.TreeRegressor(target_scaling="log", verbose=False).fit(plans[~held_out], times[~held_out])
    model.save("plans.safetensors")
    error = np.median(q_errors(rv.load("plans.safetensors").predict(plans[held_out]), times[held_out]))
    print(f"median q-error on {len(set(templates[held_out]))} unseen templates: {error:.2f}")
