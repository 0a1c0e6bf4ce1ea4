"""What was understood of a user's table."""

from collections.abc import Iterator
from typing import Any

from simstudy.cohort.suspects import GIVES_AWAY
from simstudy.report.document import Block, Bullets, Section, Table
from simstudy.report.wording import count, listed


def cohort_section(account: dict[str, Any]) -> Section:
    meaning = "an event means that" if account["time"] else "the positive class is that"
    facts = [
        f"{account['table']}: {count(account['rows'], 'row')} and "
        f"{count(account['events'], 'event')}, where {meaning} {account['event']}."
    ]
    facts += [f"Follow-up comes from {account['time']}."] if account["time"] else []
    if rows := account["without_outcome"]:
        facts.append(
            f"Left out for a missing outcome: {count(len(rows), 'row')} "
            f"({', '.join(map(str, rows[:20]))}{', ...' * (len(rows) > 20)})."
        )
    facts += _grouping(account)
    if any(missing for *_, missing in account["covariates"]):
        facts.append(
            "A missing covariate is filled with the training rows' median or commonest level."
        )
    blocks: list[Block] = [
        Bullets(facts),
        Table(
            "Covariates",
            ["Name", "Type", "Missing"],
            [[name, kind, f"{missing:,}"] for name, kind, missing in account["covariates"]],
        ),
    ]
    if account["left_out"]:
        blocks.append(
            Table(
                "Columns left out. --covariates overrides the list.",
                ["Name", "Why"],
                account["left_out"],
            )
        )
    return Section("The data", blocks, headline=True)


def _grouping(account: dict[str, Any]) -> Iterator[str]:
    if first := account.get("first_rows"):
        yield (
            f"{account['group'][0]} repeats, so only each patient's first row is used: "
            f"{count(first[0], 'row')} and {count(first[1], 'event')}."
        )
    elif account["group"]:
        name, values = account["group"]
        yield f"{name} has {count(values, 'value')}, and the rows of each stay together."


def cautions(account: dict[str, Any]) -> Iterator[str]:
    """The choices in reading a table that can change every result, for the findings."""
    yield from _grouping(account)
    if names := [name for name, why in account["left_out"] if why == GIVES_AWAY]:
        yield (
            f"Left out for giving the outcome away: {listed(names)}. If a column is known at "
            "baseline and really predicts so well, list it with the others in --covariates."
        )
    for name, why in account["suspect"]:
        yield f"{name} is used as asked, though it is suspect: {why}."
