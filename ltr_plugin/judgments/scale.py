"""The grades that a rater may give, on the scale of the judgments at hand."""

import numpy as np

from ltr_plugin.core.judging import infer_judging

_TOP_WHOLE_GRADE = 10
_MOST_FRACTIONS = 6
_STEPS = 5
_ENOUGH_TO_SHOW_EVERY_GRADE = 100


def rating_scale(query: np.ndarray, grades: np.ndarray) -> list[float]:
    """From each judgment's query number and grade. A list of relevant documents lacks the 0 that a rater needs."""
    used = np.unique(grades).tolist()
    if infer_judging(query, grades).kind == "positives":
        used = sorted({0.0, *used}) if used[-1] > 0 else sorted({*used, 1.0})
    low, high = used[0], used[-1]
    short = high - low <= _TOP_WHOLE_GRADE
    whole = np.arange(np.floor(low), np.ceil(high) + 1).tolist() if short else []
    if len(used) <= _TOP_WHOLE_GRADE + 1 and all(grade % 1 == 0 for grade in used):
        return whole if short and len(grades) < _ENOUGH_TO_SHOW_EVERY_GRADE else used
    if high <= 1 and len(used) <= _MOST_FRACTIONS and all(round(grade, 2) == grade for grade in used):
        return used  # such as 0, 0.01, 0.1 and 1
    if short and (high > 1 or len(used) <= _TOP_WHOLE_GRADE + 1):
        return whole  # the means of several ratings
    return sorted({float(f"{grade:.3g}") for grade in np.linspace(low, high, _STEPS)})
