"""Reading what a run has learnt."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from fac.compute.engines import choose_engine
from fac.core.errors import FacError
from fac.core.text import join_with_and
from fac.core.types import TEST, StrPath, checked_session
from fac.learner.corrections import apply_corrections
from fac.learner.model import Model
from fac.methods.presets import Method, build_method
from fac.methods.seeds import Seed
from fac.methods.upgrades import drop_retired_settings, has_retired_settings
from fac.runs.computing.learner_inputs import corrections_for_model
from fac.runs.concluded.assignments import Assignments
from fac.runs.concluded.history import History
from fac.runs.concluded.run_index import load_index, save_index
from fac.runs.concluded.upgrade_log import open_log
from fac.runs.decided.log import Log
from fac.store.root import Store
from fac.store.runs import Step

_MOST_UNINDEXED = 16  # entries of the log beyond the index, which every command has to read


class FinishedRun:
    def __init__(self, store: StrPath, name: str | None) -> None:
        self.store = Store(store)
        self.name, run = self.store.existing_run(name)
        if not run.computed:
            raise FacError(f"images were removed from the run {self.name}; run fac discover --run {self.name} first")
        self.space, self.steps = self.store.existing_space(run.space), run.steps
        self.record = run
        self._is_chosen = name is not None
        self._indexed = -_MOST_UNINDEXED  # how many entries the index has

    def session_number(self, session: int | None) -> int:
        """Check that the run has sorted this ``session``, and return its number. None means the newest."""
        last = len(self.steps) - 1
        key = last if session is None else checked_session(session)
        if key == TEST:
            raise FacError("the test set is not one of a run's sessions; use fac predict or fac evaluate")
        if key <= last and not self.steps[key].is_gap:
            return key
        table = self.space.session(key)
        if table.exists and not table.summary().images:
            raise FacError(f"session {key} has no animal, and so nothing to sort; fac export --all lists its frames")
        if key <= last or table.is_removed:
            raise FacError(f"session {key} has been removed, or had no new images")
        raise FacError(f"the run {self.name} ends at session {last}; run fac discover --session {key} first")

    def check_reviewed(self) -> None:
        if not self.record.reviewed:
            raise FacError(f"the run {self.name} leaves the review log aside; run fac discover --review first")

    def later_empty_sessions(self) -> list[int]:
        """List the sessions after the run's last that have nothing to sort, so that it need not reach them."""
        return [number for number, images in self._later_sessions.items() if not images]

    def history(self, sessions: int | None = None) -> History:
        """Read so many sessions of the run with their review, by default all."""
        sessions = len(self.steps) if sessions is None else sessions
        if sessions == len(self.steps) and (indexed := load_index(self.store, self.name, self.record)):
            history, self._indexed = indexed
            return history
        log = open_log(self.store) if self.record.reviewed else Log()
        return History(self.store, self.space, log, self.record.numbers).advance(self.steps, sessions)

    def update_index(self, history: History, *, at_once: bool = False) -> None:
        """Bring the index up to date if it lags far behind the ``history``, which must be the newest."""
        if at_once or len(history.log) - self._indexed >= _MOST_UNINDEXED:
            save_index(self.name, self.record, history)
            self._indexed = len(history.log)

    @cached_property
    def changed_sessions(self) -> list[int]:
        """The sessions whose images, labels, sites or times are no longer those that the run saw."""
        return [number for number, step in enumerate(self.steps) if self._has_changed(number, step)]

    def caveats(self, sessions: Collection[int] = (), *, is_whole: bool = True) -> list[str]:
        """Say what a result of this run leaves out. One that ``is_whole`` might be taken to cover every session.

        A result about ``sessions`` whose images have changed is refused, unless this very run was asked for.
        """
        notes = []
        if changed := self.changed_sessions:
            verb = "have" if len(changed) > 1 else "has"
            cause = f"{_list_sessions(changed)} {verb} changed since {self.name} was run"
            if not self._is_chosen and not set(changed).isdisjoint(sessions):
                raise FacError(f"{cause}; run fac discover first, or pass --run {self.name} for the old result")
            notes.append(f"{cause}, so this is out of date; fac discover sorts the images as they are now")
        if is_whole and (unsorted := [number for number, images in self._later_sessions.items() if images]):
            verb = "are" if len(unsorted) > 1 else "is"
            notes.append(f"{_list_sessions(unsorted)} {verb} not sorted yet, and left out; run fac discover")
        return notes

    def method(self, history: History | None = None) -> Method:
        """Build the method as of that history, or else now. Only a newer release makes the sessions differ in it."""
        step = [step for step in (history or self).steps if not step.is_gap][-1]
        return build_unedited_method(step.method, step.settings, f"the run {self.name}; run fac discover again")

    def model(self, history: History, device: str) -> Model:
        """Build the model as it stood at that point of the history, with the ids that people see."""
        method, engine = self.method(history), choose_engine(device)
        learnt = Model.from_state(self.store.results.state(history.steps))
        corrections = corrections_for_model(history, method, learnt, engine.device)
        seed = Seed(history.steps[-1].seed, sum(not step.is_gap for step in history.steps) - 1)
        model = apply_corrections(method.memory, method.head, learnt, corrections, seed).on(engine.backend)
        ids = history.id_map.shown(model.issued)[list(model.ids)]
        return replace(model, ids=tuple(ids.tolist()), issued=history.id_map.issued(model.issued))

    @cached_property
    def _later_sessions(self) -> dict[int, int]:
        """The number of images in each session that the run has not reached."""
        later = (number for number in self.space.numbers() if number >= len(self.steps))
        return {number: self.store.index.summary(self.space.session(number)).images for number in later}

    def _has_changed(self, number: int, step: Step) -> bool:
        """Sites and times count only where the run has used them."""
        table = self.space.session(number)
        if not table.exists:
            return table.is_removed and not step.is_gap
        now = self.store.index.summary(table)
        return now.digest != step.images or step.sites not in ("", now.sites) or step.times not in ("", now.times)


def assignments_if_readable(store: Store, name: str) -> Assignments | None:
    """Return a run's assignments, or None if it has no results, or has lost some of those or of its decisions."""
    with suppress(FacError):
        return FinishedRun(store.folder, name).history().assignments
    return None


def build_unedited_method(name: str, settings: Mapping[str, object], since: str) -> Method:
    method = build_method(name, drop_retired_settings(settings))
    if any(method.settings.get(setting) != value for setting, value in settings.items() if setting.endswith(".code")):
        raise FacError(f"a part or method of your own has been edited since {since}")
    if has_retired_settings(settings):  # in format 2, no setting turned the reviser off
        return replace(method, overruled_by="")
    return method


def _list_sessions(sessions: Sequence[int]) -> str:
    return f"{'sessions' if len(sessions) > 1 else 'session'} {join_with_and(sessions)}"
