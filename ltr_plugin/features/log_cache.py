"""What was logged, kept on disk so that a run resumes and a new feature is logged alone.

Everything that a value depends on is in its key: the folder names the index's state, the file a block
of queries and their documents, and the column a feature with its parameters.
"""

import hashlib
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs
import pyarrow as pa

from ltr_plugin.core.errors import LtrError
from ltr_plugin.core.files import dump_json
from ltr_plugin.core.outputs import atomic_path

MAX_CACHE_BYTES = 2 * 2**30
_LAYOUT = ("query", "doc_id", "rank", "score")


@dataclass(frozen=True)
class Block:
    """The rows of some queries. `query` numbers them within the block; `columns` are keyed by checksum."""

    query: np.ndarray
    doc_ids: list[str]
    rank: np.ndarray
    score: np.ndarray
    columns: dict[str, np.ndarray]


def checksum(*parts: object) -> str:
    return hashlib.sha256(dump_json(parts)).hexdigest()[:24]


class LogCache:
    """Holds nothing where `state` is None. Opening it clears the index's earlier states and the oldest others."""

    def __init__(self, index_key: str, state: str | None) -> None:
        root = Path(os.environ.get("LTR_CACHE_DIR") or platformdirs.user_cache_dir("ltr-plugin")) / "logged"
        self._folder = root / f"{index_key}-{state}" if state else None
        if self._folder:
            with suppress(OSError):
                root.mkdir(mode=0o700, parents=True, exist_ok=True)
                for folder in root.glob(f"{index_key}-*"):
                    if folder != self._folder:
                        shutil.rmtree(folder)
                _trim(root)

    def read(self, key: str) -> bytes | None:
        if not self._folder:
            return None
        try:
            content = (self._folder / key).read_bytes()
            (self._folder / key).touch()
        except OSError:
            return None
        return content

    def write(self, key: str, content: bytes) -> None:
        """A failure to write is ignored, since the values can be had again."""
        if self._folder:
            with suppress(LtrError), atomic_path(self._folder / key) as partial:
                Path(partial).write_bytes(content)

    def load(self, key: str) -> Block | None:
        try:
            table = pa.ipc.open_file(self.read(key) or b"").read_all()
        except (OSError, pa.ArrowException):
            return None
        columns = {name: table[name].to_numpy() for name in table.column_names if name != "doc_id"}
        query, rank, score = map(columns.pop, ("query", "rank", "score"))
        return Block(query, table["doc_id"].to_pylist(), rank, score, columns)

    def save(self, key: str, block: Block) -> None:
        if not self._folder:
            return
        layout = block.query, pa.array(block.doc_ids, pa.string()), block.rank, block.score
        table, sink = pa.table(dict(zip(_LAYOUT, layout, strict=True)) | block.columns), pa.BufferOutputStream()
        with pa.ipc.new_file(sink, table.schema) as file:
            file.write_table(table)
        self.write(key, sink.getvalue())


def _trim(root: Path) -> None:
    files = sorted(((file.stat(), file) for file in root.glob("*/*")), key=lambda entry: -entry[0].st_mtime)
    kept = 0
    for stat, file in files:
        kept += stat.st_size
        if kept > MAX_CACHE_BYTES:
            file.unlink()
