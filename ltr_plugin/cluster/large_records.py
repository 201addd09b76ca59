"""Bytes that may be too many for one request, kept among the cluster's records."""

import base64
import itertools
import zlib

from ltr_plugin.cluster import records
from ltr_plugin.cluster.connection import Cluster

_PART_BYTES = 2**21


def put(cluster: Cluster, record_id: str, data: bytes) -> None:
    text = base64.b64encode(zlib.compress(data, 1)).decode()
    for number, start in enumerate(range(0, len(text), _PART_BYTES)):
        end = start + _PART_BYTES
        records.put(cluster, f"{record_id}:{number}", {"part": text[start:end], "last_part": end >= len(text)})


def get(cluster: Cluster, record_id: str) -> bytes | None:
    """None unless every part is there."""
    parts: list[str] = []
    while record := records.get(cluster, f"{record_id}:{len(parts)}"):
        parts.append(record["part"])
        if record["last_part"]:
            return zlib.decompress(base64.b64decode("".join(parts)))
    return None


def delete(cluster: Cluster, record_id: str) -> None:
    """The first part goes last, so that a removal that is cut short can be repeated."""
    ids = (f"{record_id}:{number}" for number in itertools.count())
    for part_id in reversed(list(itertools.takewhile(lambda each: records.get(cluster, each), ids))):
        records.delete(cluster, part_id)
