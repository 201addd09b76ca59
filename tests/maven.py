"""Zips that tests take from Maven Central, with the system's `mvn`."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import platformdirs
import pytest

KNN_PLUGIN = "org.opensearch.plugin:opensearch-knn:3.5.0.0"


def maven_zip(coordinates):
    """The path of the zip `group:artifact:version`, fetched once. Skips without `mvn`, except in CI."""
    group, artifact, version = coordinates.removesuffix(":zip").split(":")
    cached = platformdirs.user_cache_path("ltr-plugin") / "maven" / group / f"{artifact}-{version}.zip"
    if cached.exists():
        return cached
    if shutil.which("mvn") is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"mvn is not installed, and this test needs {coordinates}")
    cached.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cached.parent) as folder:
        options = [f"-Dartifact={group}:{artifact}:{version}:zip", f"-DoutputDirectory={folder}"]
        done = subprocess.run(
            ["mvn", "--quiet", "--batch-mode", "dependency:copy", *options],
            cwd=folder,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            pytest.fail(f"mvn could not get {coordinates}:\n{done.stdout}{done.stderr}")
        (Path(folder) / cached.name).replace(cached)
    return cached
