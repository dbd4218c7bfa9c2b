"""What a change would do, and saving it: the review of a draft, and the stored versions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import anyio
from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

import rulewright as rw
from rulewright.grammar.edits import edits
from rulewright.kb.store import holds_rules
from rulewright.server.replies import reply
from rulewright.server.service import service_of
from rulewright.server.workbench.drafts import Draft
from rulewright.server.workbench.forms import Form, read_form, whole_number
from rulewright.server.workbench.pages import LONG_JOB_SECONDS, fragment, page, render
from rulewright.server.workbench.three_way import join_edits

MOST_LISTED = 100  # edits, findings or flips
VERSIONS_A_PAGE = 50
# Proofs get this share of the service's time limit, so that they end as "unsettled" and are not stopped.
PROVING_SHARE = 0.5
LONGER_PROOF_SECONDS = 60.0
NO_TIME_FOR_PROOFS = 0.001  # seconds, where only a table's flips are wanted. The page has the proofs already.
CONFLICT = 409


@dataclass(frozen=True)
class Proposal:
    """Rules that may take the place of the saved ones: a draft, or else a stored version."""

    draft: Draft | None
    version: int

    @classmethod
    def of(cls, form: Form) -> Proposal:
        version = whole_number(form.fields, "version")
        return cls(None if version else Draft.required(form), version)

    def rulebook(self, kb: rw.KnowledgeBase) -> rw.Rulebook:
        return self.draft.rulebook(kb) if self.draft else kb.version(self.version)


async def review(request: Request) -> Response:
    service = service_of(request)
    service.require_edit()
    return page(request, "review", version=None, has_log=service.settings.log is not None)


async def versions(request: Request) -> Response:
    service = service_of(request)

    def read() -> list[rw.Version]:
        if holds_rules(service.settings.path):
            return []
        with rw.open_kb(service.settings.path) as kb:
            return kb.versions()[::-1]

    stored = await anyio.to_thread.run_sync(read)
    if number := whole_number(request.query_params, "number"):
        for version in stored:
            if version.number == number:
                has_log = service.settings.log is not None
                return page(request, "review", version=version, latest=stored[0].number, has_log=has_log)
        raise HTTPException(404, f"There is no version {number}.")
    start = whole_number(request.query_params, "start")
    return page(request, "versions", versions=stored, start=start, size=VERSIONS_A_PAGE)


async def changes(request: Request) -> Response:
    async with read_form(request) as form:
        return fragment(await service_of(request).slow(_changes, Proposal.of(form)))


async def differences(request: Request) -> Response:
    return await _proving(request, _differences)


async def findings(request: Request) -> Response:
    return await _proving(request, _findings)


async def _proving(request: Request, prove: Callable[[rw.Engine, Proposal, float], Markup]) -> Response:
    service = service_of(request)
    async with read_form(request) as form:
        usual = service.settings.limits.seconds * PROVING_SHARE
        seconds = max(usual, LONGER_PROOF_SECONDS) if "longer" in form.fields else usual
        # Many rules take a while to be read and encoded, before the proofs' own limit can end anything.
        return fragment(await service.slow(prove, Proposal.of(form), seconds, seconds=seconds + LONGER_PROOF_SECONDS))


async def flips_in_table(request: Request) -> Response:
    async with read_form(request) as form:
        arguments = Proposal.of(form), form.chosen_table(), form.options
        return fragment(await service_of(request).slow(_flips_in_table, *arguments, seconds=LONG_JOB_SECONDS))


async def flips_in_log(request: Request) -> Response:
    service = service_of(request)
    if service.settings.log is None:
        raise HTTPException(404, "This service keeps no log.")
    async with read_form(request) as form:
        arguments = Proposal.of(form), service.settings.log, form.text("since") or None
        return fragment(await service.slow(_flips_in_log, *arguments, seconds=LONG_JOB_SECONDS))


async def save(request: Request) -> Response:
    """Save a draft or restore a version, unless someone else has saved since it was begun or looked at."""
    service = service_of(request)
    service.require_edit()
    async with read_form(request) as form:
        proposal, comment = Proposal.of(form), form.text("comment").strip()
        latest = whole_number(form.fields, "latest")

    def change(kb: rw.KnowledgeBase) -> Markup | None:
        if draft := proposal.draft:
            if str(kb.rulebook) != draft.base:
                return _conflict(kb, draft)
            if draft.learned:  # It is a version of its own, which keeps what was measured even if it is then edited.
                kb.add(draft.learned_rules(), comment=comment)
            kb.revise(draft.text, comment=comment)
        elif kb.versions()[-1].number != latest:
            raise HTTPException(CONFLICT, "Someone has saved since this page was opened. Reload it, and look again.")
        else:
            kb.restore(proposal.version, comment=comment)
        rw.Engine(kb)  # Rules that could not be served are not saved.
        return None

    conflict = await service.change(change)
    return fragment(conflict, CONFLICT) if conflict else reply({})


async def join(request: Request) -> Response:
    async with read_form(request) as form:
        return reply(await service_of(request).slow(_joined, Draft.required(form)))


def _conflict(kb: rw.KnowledgeBase, draft: Draft) -> Markup:
    theirs = edits(Draft(draft.base, draft.base, "").rulebook(kb), kb.rulebook)
    return render("conflict", latest=kb.versions()[-1], edits=theirs, most=MOST_LISTED)


# What follows runs in a worker process.


def _joined(saved: rw.Engine, draft: Draft) -> dict[str, str | int]:
    theirs = str(saved.kb.rulebook)
    joined = join_edits(draft.base, draft.text, theirs)
    return {"text": joined.text, "base": theirs, "clashes": joined.clashes}


def _changes(saved: rw.Engine, proposal: Proposal) -> Markup:
    kb, draft = saved.kb, proposal.draft
    if draft and str(kb.rulebook) != draft.base:
        return _conflict(kb, draft)
    old, new = kb.rulebook, proposal.rulebook(kb)
    # A learned decision that was edited loses its origin, and with that its measured accuracy.
    was_learned = {each.decision for each in (*old.origins, *draft.learned_rules().origins)} if draft else set()
    unmeasured = (was_learned & new.decisions.keys()) - {each.decision for each in new.origins}
    return render("changes", edits=edits(old, new), unmeasured=sorted(unmeasured), most=MOST_LISTED)


def _differences(saved: rw.Engine, proposal: Proposal, seconds: float) -> Markup:
    new = proposal.rulebook(saved.kb)
    if not (saved.rulebook.decisions and new.decisions):
        return Markup()
    return render("differences", difference=rw.diff(saved, new, time_limit=seconds), is_draft=bool(proposal.draft))


def _findings(saved: rw.Engine, proposal: Proposal, seconds: float) -> Markup:
    rulebook = proposal.rulebook(saved.kb)
    found = rw.check(rulebook, time_limit=seconds)
    # A finding's line may be one of the rules as they are printed, which a draft that was typed may not match.
    has_lines = proposal.draft is not None and proposal.draft.text == str(rulebook)
    return render("findings", findings=found, has_lines=has_lines, is_draft=bool(proposal.draft), most=MOST_LISTED)


def _flips_in_table(saved: rw.Engine, proposal: Proposal, table: Path, options: rw.ReadOptions) -> Markup:
    found = rw.diff(saved.kb, proposal.rulebook(saved.kb), table, options=options, time_limit=NO_TIME_FOR_PROOFS)
    assert found.flips is not None
    return render(
        "flips",
        noun=("row", "rows"),
        total=found.rows,
        flipped=found.flips["row"].nunique(),
        moves=[(each["decision"], each["old"], each["new"], each["rows"]) for each in found.moves],
        amounts=found.amount_changes,
        flips=[(f.row, f.decision, f.old, f.new, f.new_rule) for f in found.flips.head(MOST_LISTED).itertuples()],
        notes=(),
        most=MOST_LISTED,
    )


def _flips_in_log(saved: rw.Engine, proposal: Proposal, log: Path, since: str | None) -> Markup:
    found = rw.DecisionLog(log).replay(proposal.rulebook(saved.kb), limit=MOST_LISTED, since=since)
    notes = list(found.notes)
    if found.problems:
        notes.insert(0, f"{found.problems:,} would have a problem that they did not have.")
    return render(
        "flips",
        noun=("logged decision", "logged decisions"),
        total=found.entries,
        flipped=found.flipped,
        moves=found.moves,
        amounts=found.amounts,
        flips=[(f.entry.id, f.decision, f.old, f.new, f.problem or f.rule) for f in found.flips],
        notes=notes,
        most=MOST_LISTED,
    )
