"""Run the named parts of the benchmark, or all of them."""

import json
import sys

import analyses
import clinical
import commands
import entry
import forest
import interfaces
import jobs
import large
import llvmlite.binding
import measures
import networks
import peers
import pipelines
import shapes
import small
import wide
from threadpoolctl import threadpool_limits

import reports
from simstudy.runner.provenance import provenance

PARTS = {
    part.__name__: part
    for part in (
        peers.models,
        small.small,
        wide.wide,
        small.imputation,
        small.reading,
        small.tuning,
        commands.commands,
        large.large,
        commands.validation,
        clinical.validation_plans,
        peers.other_peers,
        peers.competing,
        entry.entry,
        shapes.shapes,
        interfaces.interfaces,
        forest.scaling,
        networks.networks,
        measures.measures,
        analyses.analyses,
        analyses.exploration,
        pipelines.pipelines,
        reports.reports,
        jobs.workers,
        jobs.sweep,
    )
}
GROUPS = {"targets": ["models", "small", "wide", "imputation", "reading", "tuning", "commands"]}

if __name__ == "__main__":
    names = [part for name in sys.argv[1:] or PARTS for part in GROUPS.get(name, [name])]
    if unknown := set(names) - set(PARTS):
        sys.exit(f"There is no part {min(unknown)!r}. Choose from: {', '.join(GROUPS | PARTS)}.")
    features = llvmlite.binding.get_host_cpu_features()
    vectors = [name for name in ("avx2", "avx512f") if features.get(name)]
    print(json.dumps(provenance(("scikit-survival",)) | {"vectors": vectors}))
    for name in names:
        print(f"\n{name}: {PARTS[name].__doc__}", flush=True)
        with threadpool_limits(1):
            PARTS[name]()
