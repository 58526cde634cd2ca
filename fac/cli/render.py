"""Each command's result, for people."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fac.cli.terminal import say, say_next, say_notes, table
from fac.core.text import counted

if TYPE_CHECKING:
    from fac.core.types import Skipped
    from fac.evaluation.evaluate import Evaluation
    from fac.exchange.records import Records
    from fac.exchange.table import Table
    from fac.experiments.demo import Demo
    from fac.extraction.session_changes import ImportResult, SessionChange
    from fac.project.init import Setup
    from fac.runs.discover import Discovery, Finding
    from fac.runs.suggestions import Suggestion

# Round numbers that keep a result to one screen.
_MOST_SKIPPED_SHOWN = 20
_MOST_CATEGORIES_SHOWN = 6
_NEWEST_SESSIONS_SHOWN = 12  # beside any others that had to be computed


@dataclass(frozen=True)
class Written:
    """A table that went to files, in brief."""

    files: list[str]
    model: str | None
    run: str
    images: int
    statuses: dict[str, int]
    names: dict[str, int]  # images in each category, the largest first
    skipped: list[Skipped]
    notes: list[str]
    suggested: int  # images whose name nobody has accepted yet

    @classmethod
    def of(cls, result: Table, files: Sequence[Path | None], model: Path | None = None) -> Written:
        from fac.exchange.table import is_suggested

        names = Counter(f"perhaps {row.name}" if is_suggested(row) else row.name for row in result.rows)
        return cls(
            files=[str(path) for path in files if path],
            model=str(model) if model else None,
            run=result.run,
            images=len(result.rows),
            statuses=dict(Counter(row.status for row in result.rows)),
            names=dict(names.most_common()),
            skipped=result.skipped,
            notes=result.notes,
            suggested=sum(map(is_suggested, result.rows)),
        )


def setup(result: Setup) -> None:
    rows = ([str(part.session), part.images, part.classes, part.new_classes] for part in result.sessions)
    table(["Session", "Images", "Classes", "New"], rows)
    say()
    say_notes(result.notes)
    say(f"Wrote {result.project}, which names the manifest {result.manifest}.")
    if result.features:
        say_next("fill the store", "fac import")
    else:
        say_next("read the photos", "fac extract")


def import_result(result: ImportResult) -> None:
    _intake(result)
    say_next("sort the images", "fac discover")


def _intake(result: ImportResult) -> None:
    if result.sessions:
        header = ["Session", "Images", "Labelled classes", "Added", "Changed", "Removed", "Skipped"]
        table(header, map(_session_change, result.sessions))
        say()
    if result.embedded:
        say(f"Embedded {counted(result.embedded, 'image')} on {result.hardware}.")
    elif not any(change.added + change.changed + change.removed for change in result.sessions):
        say("Nothing has changed.")
    say(f"The images are described by {result.features} (space {result.space}).")
    skipped_files([entry for change in result.sessions for entry in change.skipped], "fac status --skipped")
    say_notes(result.notes)


def discovery(result: Discovery) -> None:
    _sessions_sorted(result)
    after_sorting(result.sessions)


def after_sorting(sessions: Sequence[Finding]) -> None:
    if any(each.labelled < each.images for each in sessions):
        say_next("name and check the categories", "fac review")
    else:
        say_next("sort the next batch", "fac add FOLDER")


def _sessions_sorted(result: Discovery) -> None:
    say_notes(result.notes)
    first_shown = len(result.sessions) - _NEWEST_SESSIONS_SHOWN
    shown = [finding for finding in result.sessions if finding.computed or finding.session >= first_shown]
    table(
        [
            "Session",
            "Images",
            "In known categories",
            "New categories",
            "Their number is",
            "Smallest/middle/largest",
            "Doubtful",
            "Unfamiliar",
        ],
        map(_finding, shown),
    )
    if hidden := len(result.sessions) - len(shown):
        say(f"And {counted(hidden, 'earlier session')}, which --json lists.")
    say()
    newest = result.sessions[-1]
    _what_is_new(newest, {})
    if earlier := sum(finding.moved for finding in result.sessions[:-1] if finding.computed):
        say(f"The sessions before it moved {counted(earlier, 'earlier image')}; --json lists those changes.")
    if newest.waiting:
        say(f"{counted(newest.waiting, 'image')} may be of rare kinds that have too few yet to form a category.")
    categories = counted(result.categories, "category")
    reused = "" if any(finding.computed for finding in result.sessions) else " Nothing needed computing."
    say(f"The collection has {categories} (run {result.run}, method {result.method}).{reused}")


def taken_in(result: ImportResult) -> None:
    for change in result.sessions:
        title = "the test set" if change.session == "test" else f"session {change.session}"
        classes = f", with {counted(change.classes, 'labelled class')}" if change.classes else ""
        if change.added == change.images:
            say(f"Added {counted(change.added, 'image')} as {title}{classes}.")
        else:
            changed = f"{change.added:,} added, {change.changed:,} changed and {change.removed:,} removed"
            say(f"Updated {title}, which now has {counted(change.images, 'image')}{classes}: {changed}.")
    skipped_files([entry for change in result.sessions for entry in change.skipped], "fac status --skipped")
    say_notes(result.notes)


def news(result: Discovery, session: int | None, suggested: Mapping[int, str]) -> None:
    """What `add` has found in that session, and in any other that it had to sort."""
    say_notes(result.notes)
    shown = [each for each in result.sessions if each.computed or each.session == session]
    shown = [each for each in shown if each.labelled < each.images or each.revisions][-_NEWEST_SESSIONS_SHOWN:]
    for each in shown:
        if each.labelled == each.images:
            _revisions(each)
            continue
        known, new = each.in_earlier_categories, each.images - each.in_earlier_categories
        if each.session:
            held = f"{counted(known, 'image')} of known categories and {new:,} of new ones"
        else:
            held = f"{counted(new, 'image')} in {counted(len(each.new_categories), 'category')}"
        say(f"Session {each.session} has {held}. fac is unsure of {counted(each.doubtful + each.unfamiliar, 'image')}.")
        _what_is_new(each, suggested)
    say(f"The collection has {counted(result.categories, 'category')}.")


def suggestions(found: Sequence[Suggestion]) -> None:
    if fitting := [each for each in found if each.fits]:
        images = counted(sum(each.images for each in fitting), "image")
        say(f"The list gives a suggested name to {counted(len(fitting), 'category')}, with {images}.")
    if others := [(f"new-{each.category}", each.images) for each in found if not each.fits]:
        say(f"No listed name fits {_largest(sorted(others, key=lambda pair: -pair[1]))}.")


def _what_is_new(found: Finding, suggested: Mapping[int, str]) -> None:
    """A category that it has founded from earlier images alone is told among its revisions."""
    largest = sorted((new for new in found.new_categories if new.images), key=lambda new: -new.images)
    sizes = [(f"perhaps {suggested[new.id]}" if new.id in suggested else new.name, new.images) for new in largest]
    if (found.session or found.labelled < found.images) and sizes:
        say(f"New in session {found.session}: {_largest(sizes)}.")
    elif found.session:
        say(f"Nothing new in session {found.session}.")
    _revisions(found)


def _revisions(found: Finding) -> None:
    for revision in found.revisions:
        say(f"In earlier sessions, {revision}.")


def _written(result: Written) -> None:
    if result.files:
        statuses = ", ".join(f"{number:,} {name}" for name, number in sorted(result.statuses.items()))
        say(f"Wrote {counted(result.images, 'image')} to {' and '.join(result.files)}: {statuses}.")
        say(f"By name, they are {_largest(list(result.names.items()))}.")
        skipped_files(result.skipped, "--json")
    if result.model and result.model.lower().endswith(".onnx"):
        say(f"Wrote the model to {result.model}, which onnxruntime runs without fac.")
    elif result.model:
        say(f"Wrote the model to {result.model}.")
    say_notes(result.notes)


def exported(result: Written) -> None:
    _written(result)
    if result.model and not result.model.lower().endswith(".onnx"):
        say(f"Next: sort photos on any machine with fac predict PHOTOS --out FILE --model {shlex.quote(result.model)}")
    elif result.suggested:
        say_next("check and accept the suggested names", "fac review")
    elif result.statuses.keys() & {"doubtful", "unfamiliar"}:
        say_next("check the images that fac is unsure of", "fac review")
    else:
        say_next("sort the next batch", "fac add FOLDER")


def predicted(result: Written) -> None:
    _written(result)
    say_next("if fac should also learn from these photos, add them", "fac add FOLDER")


def records(result: Records) -> None:
    rows = []
    for name, total in Counter(record.name for record in result.records).most_common():
        of_name = [record for record in result.records if record.name == name]
        bases = Counter(record.basis for record in of_name)
        days = sorted(record.start[:10] for record in of_name)
        sites = len({record.site for record in of_name})
        rows.append([name, total, sites, bases["unreviewed"], bases["doubtful"], days[0], days[-1]])
    table(["Name", "Records", "Sites", "Unreviewed", "Doubtful", "First", "Last"], rows)
    say()
    say(
        f"That makes {counted(len(result.records), 'independent record')}. Nobody has checked a frame of "
        f"{result.unreviewed + result.doubtful:,}, and {result.doubtful:,} of those rest on doubtful frames alone."
    )
    if result.files:
        say(f"Wrote {' and '.join(result.files)}.")
    say_notes(result.notes)
    if result.doubtful:
        say_next("check the doubtful frames", "fac review")
    elif result.files:
        say_next("sort the next batch", "fac add FOLDER")
    else:
        say_next("write the records to a table", "fac records --out FILE")


def evaluation(result: Evaluation) -> None:
    _scores(result)
    say_next("see the figures as charts", "fac report")


def _scores(result: Evaluation) -> None:
    say(f"Run {result.run} on {counted(result.test_images, 'test image')}, in percent ({result.matching} matching):")
    say()
    figures = [result.last, result.old, result.new, result.forgetting, result.count_error]
    figures += [result.m_all, result.m_o, result.m_f, result.m_d]
    table(["Last", "Old", "New", "Forgetting", "Count error", "M_all", "M_o", "M_f", "M_d"], [figures], text_columns=0)
    say()
    say(
        f"Those figures ignore the categories' names. By name, {result.rightly_named:.1f}% of the images are right, "
        f"{result.wrongly_named:.1f}% are wrong, and any others have no name yet."
    )
    say()
    counts = ["-", *(f"{found}/{true}" for found, true in zip(result.found, result.true, strict=True))]
    table(
        ["After session", "Found/true", "Pseudo-labels", "Test", *(f"on {number}" for number in range(len(counts)))],
        (
            [str(number), counts[number], result.assigned[number], result.overall[number], *row]
            for number, row in enumerate(result.matrix)
        ),
    )
    if result.probes:
        say()
        probes = ([str(number), probe.kmeans, probe.linear] for number, probe in enumerate(result.probes))
        table(["Features after session", "k-means", "Linear probe"], probes)
    say_notes(result.notes)


def demo(result: Demo) -> None:
    say("Handwritten digits: 4 are labelled in session 0, and sessions 1 and 2 each bring 3 more without labels.")
    _heading("fac extract")
    _intake(result.intake)
    _heading("fac discover")
    _sessions_sorted(result.discovery)
    _heading("fac evaluate")
    _scores(result.evaluation)
    say()
    say(f"To see what was found, open {result.report} in a browser.")
    say(f"Next: name the new digits with cd {Path(result.report).parent}; fac review")


def _heading(text: str) -> None:
    say()
    say(f"== {text}")


def _session_change(change: SessionChange) -> list[object]:
    counts = [change.images, change.classes, change.added, change.changed, change.removed, len(change.skipped)]
    return [str(change.session), *counts]


def _finding(finding: Finding) -> list[object]:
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


def _largest(sizes: Sequence[tuple[str, int]]) -> str:
    named = [f"{name} ({images:,})" for name, images in sizes]
    hidden = len(sizes) - _MOST_CATEGORIES_SHOWN
    return f"{', '.join(named[:_MOST_CATEGORIES_SHOWN])} and {hidden:,} more" if hidden > 1 else ", ".join(named)


def skipped_files(skipped: Sequence[Skipped], how_to_see_all: str) -> None:
    if skipped:
        say(f"Skipped {counted(len(skipped), 'file')}:")
    for entry in skipped[:_MOST_SKIPPED_SHOWN]:
        say(f"  {entry.path}: {entry.reason}")
    if len(skipped) > _MOST_SKIPPED_SHOWN:
        say(f"  … and {len(skipped) - _MOST_SKIPPED_SHOWN:,} more; {how_to_see_all} lists them all.")
