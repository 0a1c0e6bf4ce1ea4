"""What reports say was read from a user's table."""

from collections.abc import Iterator, Sequence
from typing import Any

from simstudy.core.privacy import FEWEST_PATIENTS
from simstudy.core.wording import count, level, listed
from simstudy.outcomes import Words
from simstudy.report.document import MAX_TABLE_ROWS, Block, Bullets, Table
from simstudy.sources.facts import POOL, Counts, DataSummary, Periods
from simstudy.sources.table.reading.formats import encoding_hint

_SHOWN = 20


def counts_of(table: DataSummary | Counts) -> list[str]:
    """Such as ["686 rows", "299 events"]. An outcome may have no events."""
    events = [] if table.events is None else [count(table.events, "event")]
    periods = getattr(table, "periods", None)
    rows = count(table.rows, "patient" if periods else "row")
    if periods and periods.landmark:
        rows += f" at the landmark of {level(periods.landmark)}"
    return [rows, *events]


def sized(table: DataSummary) -> str:
    return f"{table.table} ({', '.join(counts_of(table))})"


def data_read(
    words: Words, summary: DataSummary | None, test: DataSummary | None = None
) -> Iterator[Block]:
    """What was read from a table, if there is one, and from a validation's second table."""
    if summary is None:
        return
    yield Bullets(list(_facts(summary, words)))
    if test:
        yield Bullets(list(_facts(test, words)))
    covariates = [
        [name, kind, f"under {FEWEST_PATIENTS} patients" if missing is None else f"{missing:,}"]
        for name, kind, missing in summary.covariates
    ]
    yield _first_rows("Covariates", ["Name", "Type", "Missing"], covariates)
    if summary.left_out:
        caption = "Columns left out. --keep makes one a covariate."
        yield _first_rows(caption, ["Name", "Why"], summary.left_out)


def _first_rows(caption: str, header: list[str], rows: Sequence[Any]) -> Table:
    """Of a wide table's columns, which nobody would read through."""
    if len(rows) > MAX_TABLE_ROWS:
        caption = f"{caption.rstrip('.')}. These are the first {_SHOWN} of {len(rows):,}."
        rows = rows[:_SHOWN]
    return Table(caption, header, list(rows))


def _facts(summary: DataSummary, words: Words) -> Iterator[str]:
    yield f"{summary.table}: {listed(counts_of(summary))}, where {words.event} {summary.event}."
    if summary.where:
        yield f"Only the rows where {summary.where} are used."
    if summary.competing:
        values, rows = summary.competing
        yield f"A competing event means that {values}, as it is in {count(rows, 'row')}."
    if summary.time:
        yield f"Follow-up comes from {summary.time}."
    if summary.without_outcome:
        why = "a missing outcome"
        if summary.periods and summary.periods.entry:
            why += ", for no time at risk, or for following an event"
        yield f"Left out for {why}: {count(summary.without_outcome, 'row')}."
    if summary.periods:
        yield from _periods(summary.periods, summary.rows)
    if summary.extra_headers:
        yield f"Skipped as part of the header: {count(summary.extra_headers, 'further row')}."
    if summary.encoding:
        yield encoding_hint(summary.encoding)
    yield from _grouping(summary)
    for name, limits in summary.at_limit.items():
        many = count(limits, "row") if limits else f"under {FEWEST_PATIENTS} rows"
        yield f"In {many}, {name} is a detection limit, which is used as its value."
    if summary.pooled:
        yield (
            f"In {listed(summary.pooled)}, levels of fewer than {FEWEST_PATIENTS} patients are "
            f"pooled as {POOL}, or count as missing if even together they are so few."
        )


def _periods(periods: Periods, scored: int) -> Iterator[str]:
    if periods.rows > periods.patients:
        yield (
            f"The table has {periods.rows:,} start-stop rows of {periods.patients:,} patients. An "
            "empty cell takes the patient's last known value."
        )
    if periods.entry:
        yield f"A row is at risk only after its {periods.entry}."
    if periods.landmark:
        yield (
            f"Of {periods.patients:,} patients, {scored:,} are at risk at the landmark of "
            f"{level(periods.landmark)}."
        )
    if periods.has_gaps:
        yield "A patient whose rows have a gap between them is scored only until that gap."


def _origin(periods: Periods) -> Iterator[str]:
    if periods.landmark:
        yield (
            "Each model is fitted and scored among those still at risk at the landmark, with the "
            "values known by then, and horizons count from then."
        )
        if periods.rows == periods.patients:
            yield (
                "The table has one row for each patient, so it cannot show when a value became "
                'known. A column such as "ever treated" would still bring immortal time.'
            )
        return
    yield (
        "Horizons count from each patient's entry. A risk is that of a patient who is free of the "
        "event then, and keeps the values of their first row."
    )
    if periods.rows > periods.patients:
        yield (
            "Where values go on to change, even a correct model of the current values then seems "
            "miscalibrated. To judge predictions that allow for later changes, give a landmark."
        )
    if periods.risk_set_empties:
        yield (
            "The risk set empties at some time, and fills again as others enter. The data say "
            "nothing of the hazard in between, where a model without a formula takes it for zero."
        )


def _grouping(summary: DataSummary) -> Iterator[str]:
    if not summary.group:
        return
    name, values = summary.group
    if first := summary.first_rows:
        used = listed(counts_of(first))
        yield f"{name} repeats, so only each patient's first row is used: {used}."
    else:
        yield f"{name} has {count(values, 'value')}, and the rows of each stay together."


def cautions_of_table(summary: DataSummary) -> Iterator[str]:
    """The choices in reading a table that can change every result, for the findings."""
    if summary.periods:
        yield from _origin(summary.periods)
    yield from _grouping(summary)
    if summary.competing:
        yield (
            f"Follow-up that ends because {summary.competing.values} is a competing event. Every "
            "risk is the cumulative incidence of the event of interest, which allows for that."
        )
    if summary.other_events:
        yield (
            f"Follow-up that ends with {summary.other_events} counts as censored. If that is a "
            "competing event, these results are of the cause-specific hazard: survival is net of "
            "it, and one minus survival overstates the share of patients who have the event. "
            "To predict that share, give it its own value of the status, and name that in "
            "--competing."
        )
    for name, reason in summary.suspect:
        yield f"{name} is used as asked, though it is suspect: {reason}."
