"""What was understood of a user's table."""

from typing import Any

from simstudy.data.suspects import GIVES_AWAY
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
    if first := account.get("first_rows"):
        facts.append(
            f"{account['group'][0]} repeats, so only each patient's first row is used: "
            f"{count(first[0], 'row')} and {count(first[1], 'event')}."
        )
    elif account["group"]:
        facts.append(
            f"{account['group'][0]} shows {count(account['group'][1], 'patient')}, and the rows "
            "of each stay together."
        )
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


def suspect_columns(account: dict[str, Any]) -> list[str]:
    """A finding, since a column that was left out as too good could be a real predictor."""
    names = [name for name, why in account["left_out"] if why == GIVES_AWAY]
    if not names:
        return []
    return [
        f"Left out for giving the outcome away: {listed(names)}. If a column is known at baseline "
        "and really predicts so well, list it with the others in --covariates."
    ]
