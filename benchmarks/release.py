"""Releasing on MSRD: a good and a poor model compared, a promotion refused, and `verify` on changed indices."""

import copy
import gzip
import json
from collections.abc import Iterator

import ltr_plugin
from benchmarks.harness import Figure, Options, model_name
from benchmarks.main_job import upload_five_features


def measure(options: Options) -> Iterator[Figure]:
    test = options.data / "msrd/test.tsv.gz"
    with model_name() as name:
        examples = upload_five_features(options, name)
        poor = ltr_plugin.train_upload(examples, name, features=["popularity"])
        systems = {"first pass": "first-pass", "five features": f"{name}@v1", "popularity alone": poor.version.id}
        for system in ltr_plugin.compare(test, systems, index=poor.version.index).systems:
            change = system.difference
            tested = (
                f", {change.outcome} ({change.interval_text}; {change.wins}/{change.ties}/{change.losses})"
                if change
                else ""
            )
            yield Figure(f"{system.name}{tested}, judged {system.judged_share:.0%}", system.value, "ndcg@10")
        try:
            ltr_plugin.promote(poor.version.id, test)
            refused = 0
        except ltr_plugin.LtrError as error:
            refused = int("Not promoted" in str(error))
        yield Figure("Promotions of the poor model refused", refused, target="1")
        yield from _verified(options, name)


def _verified(options: Options, name: str) -> Iterator[Figure]:
    folder, cluster = options.data / "msrd", ltr_plugin.connect()
    films = list(map(json.loads, gzip.decompress((folder / "docs.jsonl.gz").read_bytes()).splitlines()))
    mapping = json.loads((folder / "mapping.json").read_text())
    unstemmed = copy.deepcopy(mapping)
    unstemmed["mappings"]["properties"]["title"]["analyzer"] = "standard"
    changes = {
        "5% of the films removed": ([film for place, film in enumerate(films) if place % 20], mapping, "0"),
        "5% added as copies": (films + [film | {"id": f"copy-{film['id']}"} for film in films[::20]], mapping, "0"),
        "the title's analyzer changed": (films, unstemmed, "the title's"),
        "popularity divided by 10": (
            [f | {"popularity": (f.get("popularity") or 0) / 10} for f in films],
            mapping,
            "1",
        ),
    }
    for change, (documents, definition, target) in changes.items():
        ltr_plugin.index_documents(documents, name, mapping=definition)
        moved = ltr_plugin.verify(name, index=name).check.features
        cluster.request("DELETE", f"/{name}")
        yield Figure(f"Features that verify names, {change}: {', '.join(moved)}", len(moved), target=target)
