"""The words that go with a table: what was measured, and what keeps its rows from being compared as equals."""

from collections.abc import Callable, Sequence

from fac.core.text import counted
from fac.experiments.rows import VariantRow

_MOST_NAMED = 3  # rows; the others are counted
_MOST_IN_A_CAPTION = 8


def write_caption(title: str, rows: Sequence[VariantRow]) -> str:
    measured = [row for row in rows if row.figures]
    sentences = [title]
    for data in dict.fromkeys(row.data for row in measured):
        on_it = [row for row in measured if row.data == data]
        sentences += _list_sentences(on_it, lambda row: f"{row.data or 'Data'}: {row.measured_on}")
    sentences += _list_sentences(measured, _describe_repeats)
    sentences += _list_sentences(
        measured, lambda row: f"Told {' and '.join(row.told) or 'nothing but the first labels'}"
    )
    if any(row.published for row in rows):
        sentences.append("Figures under Paper are as published, and the others were measured here")
    return ". ".join(sentences) + "."


def join_names(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    named = "; ".join(names[:most])
    others = len(names) - most
    return f"{named} and {others} more" if others > 0 else named


def name_rows(chosen: Sequence[VariantRow], rows: Sequence[VariantRow]) -> list[str]:
    """Name some of the ``rows``. A name comes with its data set, unless it is chosen on all that it has."""
    places = {(row.name, row.data) for row in chosen}
    partly_chosen = {row.name for row in rows if (row.name, row.data) not in places}
    return list(dict.fromkeys(f"{row.name} on {row.data}" if row.name in partly_chosen else row.name for row in chosen))


def _list_sentences(rows: Sequence[VariantRow], sentence_of: Callable[[VariantRow], str]) -> list[str]:
    """If the rows differ, each sentence lists its rows. The commonest says "the other rows" if it has many."""
    groups: dict[str, list[VariantRow]] = {}
    for row in rows:
        groups.setdefault(sentence_of(row), []).append(row)
    if len(groups) < 2:
        return list(groups)
    named = [(sentence, name_rows(group, rows)) for sentence, group in groups.items()]
    *smaller, (commonest, most) = sorted(named, key=lambda pair: len(pair[1]))
    listed = [*smaller, (commonest, most if len(most) <= _MOST_NAMED else ["the other rows"])]
    return [f"{sentence}: {join_names(names, _MOST_IN_A_CAPTION)}" for sentence, names in listed]


def _describe_repeats(row: VariantRow) -> str:
    finished = [trial for trial in row.trials if not trial.error]
    seeds = _list_numbers("seed", [trial.seed for trial in finished])
    orders = [trial.class_order for trial in finished if trial.class_order is not None]
    in_order = _list_numbers("class order", orders) if orders else "the stored class order"
    if len(finished) == 1:
        return f"One trial, at {seeds} in {in_order}"
    return f"Mean ± standard deviation of {counted(len(finished), 'trial')}, at {seeds} in {in_order}"


def _list_numbers(noun: str, numbers: Sequence[int]) -> str:
    """Write the numbers as in ``seed 4``, ``seeds 0 to 9`` or ``seeds 1, 5 and 7``."""
    *others, last = sorted(set(numbers))
    if not others:
        return f"{noun} {last}"
    if len(others) > 1 and last - others[0] == len(others):
        return f"{noun}s {others[0]} to {last}"
    return f"{noun}s {', '.join(map(str, others))} and {last}"
