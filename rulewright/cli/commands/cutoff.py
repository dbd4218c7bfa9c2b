"""`rulewright cutoff`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.output import out_frame, say
from rulewright.cli.output_revised import Destination, fitting_options, money_options, revise


@click.command("cutoff", cls=Command)
@click.argument("kb", type=Path)
@click.argument("data", type=Path, required=False)
@click.option(
    "--outcome", required=True, metavar="CLASS", help="The bad class. A row is approved if it does not get it."
)
@click.option(
    "--chance", type=float, metavar="P", help="Give the bad class when its chance is at least P, from 0 to 1."
)
@click.option("--approval-rate", type=float, metavar="SHARE", help="Approve this share of DATA.")
@click.option(
    "--bad-rate", type=float, metavar="SHARE", help="Approve as many as possible, with at most this share of them bad."
)
@click.option("--profit", is_flag=True, help="Choose the most profitable cut-off. Needs --gain and --loss.")
@money_options
@click.option(
    "--picture", type=Path, metavar="FILE", help="Draw the bad rate against the approval rate, as .svg, .png or .pdf."
)
@fitting_options
def command(
    kb: Path,
    data: Path | None,
    chance: float | None,
    approval_rate: float | None,
    bad_rate: float | None,
    profit: bool,
    gain: float | str | None,
    loss: float | str | None,
    grades: int | None,
    picture: Path | None,
    destination: Destination,
    **shared: Any,
) -> None:
    """Move a decision's cut-off, or compare cut-offs on a table.

    Choose it by --chance, --approval-rate, --bad-rate or --profit. The result is a new version of KB.
    With DATA and none of those, this prints what each cut-off would do, and changes nothing.
    """
    moves = profit or any(each is not None for each in (chance, approval_rate, bad_rate))
    if data is None and (picture or not moves):
        raise click.UsageError("Give --chance, or a table on which to compare cut-offs.")
    if not moves and (destination.output or grades is not None):
        raise click.UsageError("Choose the cut-off, by --chance, --approval-rate, --bad-rate or --profit.")
    if profit and (gain is None or loss is None):
        raise click.UsageError("--profit needs --gain and --loss.")
    if moves and not profit and not picture and (gain, loss) != (None, None):
        raise click.UsageError("--gain and --loss choose a cut-off only with --profit.")
    if picture and data:
        from rulewright.records.write import check_output
        from rulewright.report import cutoff_picture

        check_output(picture, [kb, data])
        cutoff_picture(kb, data, gain=gain, loss=loss, **shared).save(picture, overwrite=destination.overwrite)
        say(f"Drew {picture}.")
    if data and not moves:
        return out_frame(rw.cutoff_table(kb, data, gain=gain, loss=loss, **shared), destination.as_json)
    ways: dict[str, Any] = {"chance": chance, "approval_rate": approval_rate, "bad_rate": bad_rate}
    ways |= {"gain": gain, "loss": loss} if profit else {}
    change = partial(rw.move_cutoff, frame=data, grades=grades, **ways, **shared)
    revise(kb, change, shared["decision"], destination)
