from fac.core.types import StrPath
from fac.store.root import DEFAULT_STORE
from fac.uses.finished_run import FinishedRun
from fac.uses.table import Table, check_output, make_rows


def export(
    session: int | None = None, *, out: StrPath | None = None, store: StrPath = DEFAULT_STORE, run: str | None = None
) -> Table:
    """Each image of a session (by default the newest) with the category that it was given then.

    With ``out``, the table is also written there as CSV.
    """
    finished = FinishedRun(store, run)
    number = finished.session_number(session)
    items, assignment = finished.assigned(number)
    check_output(out, list({item.source for item in items if item.source}))
    table = Table(
        finished.name, make_rows(items, assignment, finished.names()), finished.space.session(number).skipped()
    )
    if out is not None:
        table.write_csv(out)
    return table
