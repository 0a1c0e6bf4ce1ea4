"""Run the named parts of the validation, or all of them, and print their tables."""

import sys

import competing
import coverage_of_tables
import designs
import doubts
import external
import fits
import follow_up
import instability
import intervals
import pilots
import plans
import real_tables
import rivals
import scoring
import trials
import tuned_forest
import validation_sizes

PARTS = {
    "rivals": rivals.main,
    "designs": designs.main,
    "follow_up": follow_up.main,
    "real_tables": real_tables.main,
    "competing": competing.main,
    "fits": fits.main,
    "doubts": doubts.main,
    "scoring": scoring.main,
    "pilots": pilots.main,
    "plans": plans.main,
    "trials": trials.main,
    "validation_sizes": validation_sizes.main,
    "instability": instability.main,
    "intervals": intervals.main,
    "external": external.main,
    "tuned_forest": tuned_forest.main,
    "tables": coverage_of_tables.main,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - PARTS.keys():
        sys.exit(f"There is no part {min(unknown)}. Choose from: {', '.join(PARTS)}.")
    for name in sys.argv[1:] or PARTS:
        print(f"\n## {name}\n", flush=True)
        PARTS[name]()
