"""The parts of results that several commands print."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from fac.cli.terminal import say, say_next, say_notes, say_table
from fac.core.text import counted

if TYPE_CHECKING:
    from fac.core.types import Skipped
    from fac.evaluation.evaluate import Evaluation
    from fac.extraction.session_changes import ImportResult
    from fac.runs.discover import Discovery, Finding

# Round numbers that keep a result to one screen.
_MOST_SKIPPED_SHOWN = 20
_MOST_CATEGORIES_SHOWN = 6
_NEWEST_SESSIONS_SHOWN = 12  # beside any others that had to be computed


def intake(result: ImportResult) -> None:
    rows = []
    for change in result.sessions:
        counts = [change.images, change.classes, change.added, change.changed, change.removed, len(change.skipped)]
        rows.append([str(change.session), *counts])
    if rows:
        say_table(["Session", "Images", "Labelled classes", "Added", "Changed", "Removed", "Skipped"], rows)
        say()
    if result.embedded:
        say(f"Embedded {counted(result.embedded, 'image')} on {result.hardware}.")
    elif not any(change.added + change.changed + change.removed for change in result.sessions):
        say("Nothing has changed.")
    say(f"The images are described by {result.features} (space {result.space}).")
    intake_notes(result)


def intake_notes(result: ImportResult) -> None:
    skipped_files([entry for change in result.sessions for entry in change.skipped], "fac status --skipped")
    say_notes(result.notes)


def skipped_files(skipped: Sequence[Skipped], how_to_see_all: str) -> None:
    if skipped:
        say(f"Skipped {counted(len(skipped), 'file')}:")
    for entry in skipped[:_MOST_SKIPPED_SHOWN]:
        say(f"  {entry.path}: {entry.reason}")
    if len(skipped) > _MOST_SKIPPED_SHOWN:
        say(f"  … and {len(skipped) - _MOST_SKIPPED_SHOWN:,} more; {how_to_see_all} lists them all.")


def discovery(result: Discovery) -> None:
    say_notes(result.notes)
    first_shown = len(result.sessions) - _NEWEST_SESSIONS_SHOWN
    shown = [finding for finding in result.sessions if finding.computed or finding.session >= first_shown]
    about_new = ["New categories", "Their number is", "Smallest/middle/largest"]
    say_table(
        ["Session", "Images", "In known categories", *about_new, "Doubtful", "Unfamiliar"], map(_finding_row, shown)
    )
    if hidden := len(result.sessions) - len(shown):
        say(f"And {counted(hidden, 'earlier session')}, which --json lists.")
    say()
    newest = result.sessions[-1]
    _new_categories(newest, {})
    if earlier := sum(finding.moved for finding in result.sessions[:-1] if finding.computed):
        say(f"The sessions before it moved {counted(earlier, 'earlier image')}; --json lists those changes.")
    if newest.waiting:
        say(f"{counted(newest.waiting, 'image')} may be of rare kinds that have too few yet to form a category.")
    categories = counted(result.categories, "category")
    reused = "" if any(finding.computed for finding in result.sessions) else " Nothing needed computing."
    say(f"The collection has {categories} (run {result.run}, method {result.method}).{reused}")


def _finding_row(finding: Finding) -> list[object]:
    from fac.runs.findings import counted_by, size_spread

    how, spread = counted_by(finding), size_spread(finding)
    return [
        str(finding.session),
        finding.images,
        finding.in_earlier_categories,
        len(finding.new_categories),
        "from labels" if how == "labels" else how,
        "/".join(map(str, spread)) if spread else None,
        finding.doubtful,
        finding.unfamiliar,
    ]


def news(findings: Sequence[Finding], suggested: Mapping[int, str]) -> None:
    """Print what `add` has found in these sessions. ``suggested`` has the suggested names, by category."""
    for found in [each for each in findings if each.labelled < each.images or each.revisions][-_NEWEST_SESSIONS_SHOWN:]:
        if found.labelled == found.images:
            _revisions(found)
            continue
        known, new = found.in_earlier_categories, found.images - found.in_earlier_categories
        if found.session:
            held = f"{counted(known, 'image')} of known categories and {new:,} of new ones"
        else:
            held = f"{counted(new, 'image')} in {counted(len(found.new_categories), 'category')}"
        unsure = counted(found.doubtful + found.unfamiliar, "image")
        say(f"Session {found.session} has {held}. fac is unsure of {unsure}.")
        _new_categories(found, suggested)


def _new_categories(found: Finding, suggested: Mapping[int, str]) -> None:
    """A category that the session has created from earlier images alone is among its revisions."""
    new = found.discovered
    sizes = [(f"perhaps {suggested[each.id]}" if each.id in suggested else each.name, each.images) for each in new]
    if sizes:
        say(f"New in session {found.session}: {list_largest(sizes)}.")
    elif found.session or found.labelled < found.images:
        say(f"Nothing new in session {found.session}.")
    _revisions(found)


def _revisions(found: Finding) -> None:
    for revision in found.revisions:
        say(f"In earlier sessions, {revision}.")


def next_after_sorting(sessions: Sequence[Finding]) -> None:
    if any(each.labelled < each.images for each in sessions):
        say_next("name and check the categories", "fac review")
    else:
        say_next("sort the next batch", "fac add FOLDER")


def scores(result: Evaluation) -> None:
    say(f"Run {result.run} on {counted(result.test_images, 'test image')}, in percent ({result.matching} matching):")
    say()
    figures = [result.last, result.old, result.new, result.forgetting, result.count_error]
    figures += [result.m_all, result.m_o, result.m_f, result.m_d]
    say_table(
        ["Last", "Old", "New", "Forgetting", "Count error", "M_all", "M_o", "M_f", "M_d"], [figures], text_columns=0
    )
    say()
    say(
        f"Those figures ignore the categories' names. By name, {result.rightly_named:.1f}% of the images are right, "
        f"{result.wrongly_named:.1f}% are wrong, and any others have no name yet."
    )
    say()
    counts = ["-", *(f"{found}/{true}" for found, true in zip(result.found, result.true, strict=True))]
    say_table(
        ["After session", "Found/true", "Pseudo-labels", "Test", *(f"on {number}" for number in range(len(counts)))],
        (
            [str(number), counts[number], result.assigned[number], result.overall[number], *row]
            for number, row in enumerate(result.matrix)
        ),
    )
    if result.probes:
        say()
        probes = ([str(number), probe.kmeans, probe.linear] for number, probe in enumerate(result.probes))
        say_table(["Features after session", "k-means", "Linear probe"], probes)
    say_notes(result.notes)


def list_largest(sizes: Iterable[tuple[str, int]]) -> str:
    """Return the names with their sizes, from the largest, as many as fit on a line."""
    named = [f"{name} ({images:,})" for name, images in sorted(sizes, key=lambda pair: -pair[1])]
    hidden = len(named) - _MOST_CATEGORIES_SHOWN
    return f"{', '.join(named[:_MOST_CATEGORIES_SHOWN])} and {hidden:,} more" if hidden > 1 else ", ".join(named)
