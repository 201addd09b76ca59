"""Input past a limit is refused in a process whose memory and processor time are capped."""

import gzip
import subprocess
import sys
import zipfile

import openpyxl
import pytest

CAPPED = """
import resource, sys
import ltr_plugin
readers = {"j": ltr_plugin.read_judgments, "f": ltr_plugin.read_featureset, "e": ltr_plugin.read_examples}
resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30, 2 * 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for name in sys.argv[1:]:
    try:
        readers[name[0]](name)
        print("accepted")
    except ltr_plugin.LtrError as error:
        print(error)
"""
HEADER = b"query,doc_id,grade\n"
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_quick_refusals(tmp_path):
    cases = {
        "j-bomb.csv.gz": (gzip.compress(HEADER) + gzip.compress(b"q,a,1\n" * 2**20) * 2000, "200 times its size"),
        "j-line.csv": (HEADER + b"x" * 33 * 2**20, "line longer than the limit"),
        "j-wide.csv": (b"a," * 30_000 + HEADER, "limit of 20,000"),
        "j-sparse.csv": (b"a," * 19_000 + HEADER + b"1\n" * 100_000, "nearly all empty"),
        "j-keys.jsonl": (b"".join(b'{"k%d": 1}\n' % n for n in range(19_000)), "nearly all empty"),
        "j-deep.json": (b"[" * 10**6, "nested deeper"),
        "f-deep.yaml": (b"[" * 10**6, "nest"),
        "f-deep.json": (b"[" * 200 + b"]" * 200, "nested deeper"),
        "f-aliases.yaml": (ALIASES.encode(), "limit of 1,000,000 values"),
        "f-large.yaml": (b"# remark\n" * 2**21, "limit of 16 MB"),
        "e-number.txt": (b"1 qid:1 2000000000:1\n", "limit of 10,000"),
        "e-sparse.txt": (b"1 qid:1 10000:1\n" * 200_000, "too sparse"),
    }
    for name, (data, _) in cases.items():
        (tmp_path / name).write_bytes(data)
    with zipfile.ZipFile(tmp_path / "j-bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 2**25)
    book = openpyxl.Workbook()
    for row in range(1, 2000):
        book.active.cell(row, 16_384, "x")
    book.save(tmp_path / "j-far.xlsx")
    cases |= {"j-bomb.xlsx": (b"", "200 times its size"), "j-far.xlsx": (b"", "nearly all empty")}
    done = subprocess.run([sys.executable, "-c", CAPPED, *cases], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for (name, (_, expected)), message in zip(cases.items(), done.stdout.splitlines(), strict=True):
        assert name in message and expected in message
