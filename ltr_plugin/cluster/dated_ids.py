"""Ids that tell when they were made, so that what a killed command left can be told from work under way."""

import re
import time
import uuid

_DATE = re.compile(r"-(\d{10})$")


def dated_id(prefix: str = "") -> str:
    return f"{prefix}{uuid.uuid4().hex[:12]}-{int(time.time())}"


def is_id_of(prefix: str, name: str) -> bool:
    """Also for one from 0.1.0, which has no date."""
    return bool(re.fullmatch(rf"{re.escape(prefix)}([0-9a-f]{{12}}-\d{{10}}|[0-9a-f]{{16}}|[0-9a-f]{{32}})", name))


def made_at(name: str) -> float | None:
    return float(match[1]) if (match := _DATE.search(name)) else None
