"""Decisions from a spreadsheet. A row is known by its line number."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from fac.core.decisions import HASH_DIGITS, Decision
from fac.core.digests import digest
from fac.core.errors import FacError
from fac.core.text import MISSING
from fac.review.actions import Action
from fac.review.category_actions import resolve_category
from fac.review.recorder import Outcome, Recorder, recording
from fac.review.session import ReviewSession
from fac.review.sheet_rows import COLUMNS, Cells, RowReader, number_or_name
from fac.runs.concluded.assignments import Assignments
from fac.sources.tables import read_table


def apply_sheet(review: ReviewSession, path: Path) -> Outcome:
    """Apply the rows in order, and pass over those without an action. One bad row stops them all."""
    rows = {
        row.line: dict.fromkeys(COLUMNS, "") | row.cells
        for row in read_table(path, required="action", known=COLUMNS, may_be_blank=True)
        if row.cells["action"] or row.cells.get("value", "") not in ("", *MISSING)
    }
    if not rows:
        raise FacError(f"{path} has no row with an action; fill some in")
    with recording(review, path.name.encode(errors="replace").decode()) as recorder:
        _Sheet(review, recorder, path, rows).apply()
    return recorder.outcome


class _Sheet:
    def __init__(self, review: ReviewSession, recorder: Recorder, path: Path, rows: dict[int, Cells]) -> None:
        self._review = review
        self._recorder = recorder
        self._path = path
        self._rows = rows

    def apply(self) -> None:
        reader = RowReader(self._review, self._path)
        self._pass_over(reader.find_removed(self._rows), "its image is no longer in the store")
        self._pass_over_repeats()
        actions = {}
        for line, cells in self._rows.items():
            with self._at(line):
                actions[line] = reader.read_action(cells)

        for are_grouped, stretch in groupby(actions.items(), lambda row: _can_be_grouped(row[1])):
            if are_grouped:
                self._act_together(stretch)
                continue
            for line, action in stretch:
                with self._at(line):
                    later = (other for number, other in actions.items() if number > line)
                    _check_name_is_free(self._review.assignments, action, later)
                    self._recorder.act(action)

    @contextmanager
    def _at(self, line: int) -> Iterator[None]:
        try:
            yield
        except FacError as error:
            raise FacError(f"{self._path}, line {line}: {error}") from error

    def _pass_over(self, lines: list[int], reason: str) -> None:
        if lines:
            more = f", and so were {len(lines) - 1:,} more" if len(lines) > 1 else ""
            self._recorder.notes.append(f"line {lines[0]} was passed over{more}: {reason}")
        for line in lines:
            del self._rows[line]

    def _pass_over_repeats(self) -> None:
        """Pass over the rows that the log has carried out already, so that a file can be added to and applied again.

        That goes by what the rows say, whatever their file is called, for their ids and names may since have changed
        hands. But a row is meant anew if another file's row has replaced it, and this file was saved after that.
        Nothing replaces a split, which would take yet another part off its category.
        """
        history = self._review.history
        entries: dict[str, int] = {}  # by the digest of a row
        newest: dict[str, tuple[str, int]] = {}  # by the digest of a subject, its last row and that one's entry
        for entry in history.log.in_force():
            entries |= dict.fromkeys(entry.sheet_rows, entry.number)
            pairs = zip(entry.sheet_rows, entry.sheet_subjects, strict=False)
            newest |= {subject: (row, entry.number) for row, subject in pairs}

        subjects, saved = _digest_rows(self._rows.values()), self._path.stat().st_mtime_ns
        done, new = {}, {}
        for line, (row, subject) in zip(self._rows, subjects.items(), strict=True):
            last, number = newest.get(subject, (row, 0))
            holds = last in subjects or self._rows[line]["action"].lower() == "split"
            if row in entries and (holds or saved < history.store.reviews.path(number).stat().st_mtime_ns):
                done[line] = entries[row]
            else:
                new[row] = subject
        self._recorder.entry = replace(self._recorder.entry, sheet_rows=tuple(new), sheet_subjects=tuple(new.values()))
        if done:
            reason = f"entry {done[min(done)]} of the log has carried that out"
            self._pass_over(list(done), f"{reason}; to mean it anew, write the row a second time")

    def _act_together(self, actions: Iterable[tuple[int, Action]]) -> None:
        """Rows that say the same of different images become one action, or a long file would take its length squared.

        An image's second row waits for a second round. Within a round, ids and names mean what they did at its start.
        """
        rounds: dict[int, dict[Action, dict[int, int]]] = defaultdict(lambda: defaultdict(dict))  # images by line
        mentions: Counter[bytes] = Counter()
        for line, action in actions:
            content = self._review.history.own.hashes[action.images[0]]
            rounds[mentions[content]][replace(action, images=())][line] = action.images[0]
            mentions[content] += 1

        for groups in rounds.values():
            decisions: list[Decision] = []
            answers = []
            for action, by_line in groups.items():
                line, images = min(by_line), tuple(by_line.values())
                if action.action == "label":  # the first goes alone, as it may name its whole category
                    answers += [(line, replace(action, images=part)) for part in (images[:1], images[1:]) if part]
                    continue
                with self._at(line):
                    decisions += self._recorder.decide(replace(action, images=images))
            self._recorder.apply(decisions)
            for line, action in answers:
                with self._at(line):
                    self._recorder.act(action)


def _can_be_grouped(action: Action) -> bool:
    return bool(action.images) and action.action in ("move", "label", "confirm", "junk", "restore")


def _digest_rows(rows: Iterable[Cells]) -> dict[str, str]:
    """Map a digest of each row to one of the image or category that it is about. No spreadsheet's habits change them.

    A row that the file has had before gets another digest each time.
    """
    repeats: Counter[str] = Counter()
    subjects = {}
    for cells in rows:
        category, value, session, image = (number_or_name(cells[key]) for key in ("category", "value", "session", "id"))
        row = digest(cells["action"].lower(), [category, value, session, image])
        numbered = digest(row, repeats[row]) if repeats[row] else row
        repeats[row] += 1
        subjects[numbered[:HASH_DIGITS]] = digest([session, image] if image != "" else category)[:8]
    return subjects


def _check_name_is_free(assignments: Assignments, action: Action, later: Iterable[Action]) -> None:
    """Giving two categories one name merges them, which someone who is swapping their names does not mean."""
    if action.action != "name" or action.category is None:
        return
    holder = assignments.find_by_name(str(action.value))
    if holder is None or holder == resolve_category(assignments, action.category):
        return
    namings = [other for other in later if other.action == "name"]
    renamed_later = {other.category for other in namings if assignments.find_by_name(str(other.value)) != holder}
    if renamed_later & {holder, assignments.labels[holder]}:
        raise FacError(f"{action.value!r} is the name of category {holder} until a later row; rename that one first")
