"""Run the named parts of the benchmark, or all of them."""

import json
import sys

import analyses
import jobs
import measures
import networks
import pipelines
import regressions
import speed
import trees
from threadpoolctl import threadpool_limits

import reports
from simstudy.runner.provenance import provenance

PARTS = {
    part.__name__: part
    for part in (
        speed.replicate,
        speed.forest,
        speed.cox,
        networks.networks,
        regressions.penalised,
        regressions.parametric,
        regressions.regression_shapes,
        trees.tree_peers,
        trees.tree_shapes,
        speed.scaling,
        measures.measures,
        analyses.analyses,
        analyses.exploration,
        pipelines.pipelines,
        reports.reports,
        jobs.commands,
        jobs.plans,
        jobs.workers,
        jobs.sweep,
    )
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"There is no part {min(unknown)!r}. Choose from: {', '.join(PARTS)}.")
    print(json.dumps(provenance(("scikit-survival",))))
    for name in sys.argv[1:] or PARTS:
        print(f"\n{name}: {PARTS[name].__doc__}", flush=True)
        with threadpool_limits(1):
            PARTS[name]()
