"""The click models by name. Each takes a log and returns a fit."""

from collections.abc import Callable

from ltr_plugin.clicks.fit import Fit
from ltr_plugin.clicks.log import ClickLog
from ltr_plugin.clicks.models import cascade, coec, ctr, dbn, pbm, sdbn

MODELS: dict[str, Callable[[ClickLog], Fit]] = {
    "ctr": ctr.fit,
    "coec": coec.fit,
    "pbm": pbm.fit,
    "cascade": cascade.fit,
    "sdbn": sdbn.fit,
    "dbn": dbn.fit,
}
DEFAULT_MODEL = "pbm"
