"""How wide each column of a table is on a terminal of some width."""

from collections.abc import Sequence

GAP = 2
_WANTED_FOR_LAST = 28
_NARROWEST = 10
_ALWAYS_WHOLE = 19  # a date and time
_LONG = 32


def fitted(widths: Sequence[int], room: int, spare: Sequence[int] = ()) -> list[int]:
    """0 leaves a column out. The last holds free text: it gets a fair part, and all that is left.

    To make that room, very wide columns are cut, then the `spare` ones go in their order, and
    then the widest are cut further.
    """
    *leading, last = widths

    def shortage(wanted: int) -> int:
        return sum(width + GAP for width in leading if width) + min(last, wanted) - room

    def narrow(floor: int, wanted: int) -> None:
        while leading and (missing := shortage(wanted)) > 0 and (widest := max(leading)) > floor:
            leading[leading.index(widest)] -= max(1, min(missing, widest - floor) // 2)

    narrow(_LONG, _WANTED_FOR_LAST)
    for index in spare:
        if shortage(_WANTED_FOR_LAST) > 0:
            leading[index] = 0
    narrow(_ALWAYS_WHOLE, _WANTED_FOR_LAST)
    narrow(_NARROWEST, _NARROWEST)
    for index in range(len(leading) - 1, 0, -1):
        if shortage(_NARROWEST) > 0:
            leading[index] = 0
    narrow(1, 1)
    return [*leading, max(0, -shortage(0))]
