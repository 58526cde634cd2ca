"""Reading what a run has learnt."""

from collections.abc import Mapping

from fac.compute.engines import choose_engine
from fac.core.errors import FacError
from fac.core.types import TEST, StrPath, checked_session
from fac.learner.model import Model
from fac.learner.stages.revise import revise
from fac.methods.presets import Method, build_method
from fac.methods.seeds import Seed
from fac.methods.upgrades import as_learnt
from fac.runs.history import History
from fac.store.root import Store


class FinishedRun:
    def __init__(self, store: StrPath, name: str | None) -> None:
        self.store = Store(store)
        self.name, run = self.store.existing_run(name)
        self.space, self.steps = self.store.existing_space(run.space), run.steps
        self.record = run

    def session_number(self, session: int | None) -> int:
        """``session`` if the run has reached it, or the newest for None."""
        last = len(self.steps) - 1
        key = last if session is None else checked_session(session)
        if key == TEST:
            raise FacError("the test set is not one of a run's sessions; use fac predict or fac evaluate")
        if int(key) > last:
            raise FacError(f"the run {self.name} ends at session {last}; run fac discover --session {key} first")
        return int(key)

    def history(self, sessions: int | None = None) -> History:
        """The run with its review, by default as things stand now."""
        history = History(self.store, self.space, self.store.log_for(self.record))
        return history.reach(self.steps, len(self.steps) if sessions is None else sessions)

    def method(self, history: History | None = None) -> Method:
        """At that point of the history, or else now. Only a newer release makes a run's sessions differ in it."""
        step = (history.steps if history else self.steps)[-1]
        return unedited_method(step.method, step.settings, f"the run {self.name}; run fac discover again")

    def model(self, history: History, device: str) -> Model:
        """As it stood at that point of the history."""
        method, engine = self.method(history), choose_engine(device)
        learnt = Model.from_state(self.store.results.state(history.steps))
        revision = history.revision(method, learnt, engine.device)
        seed = Seed(history.steps[-1].seed, len(history.steps) - 1)
        return revise(method.memory, method.head, learnt, revision, seed).on(engine.backend)


def unedited_method(name: str, settings: Mapping[str, object], since: str) -> Method:
    method = build_method(name, as_learnt(settings))
    if any(method.settings[setting] != value for setting, value in settings.items() if setting.endswith(".code")):
        raise FacError(f"a part of your own has been edited since {since}")
    return method
