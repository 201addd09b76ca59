"""A verdict is recorded in the cluster, and decides a promotion."""

import numpy as np
import pytest

import ltr_plugin
from ltr_plugin.core.errors import LtrError
from tests.generated_experiments import ab_log
from tests.integration.releasing import LAMPS, Name


@pytest.mark.backends("plugin", "script")
def test_a_version_is_promoted_on_its_own_win_and_never_after_a_loss(cluster, live_cli, make_index, name, tmp_path):
    versions = Name(cluster, make_index(LAMPS), name)
    versions.upload(1, 2, 3)
    experiment = ltr_plugin.start_experiment(f"{name}@v2", metric="click_through", cluster=cluster).experiment

    def log(*chances):
        return ab_log(experiment.arms, chances, start=np.datetime64(experiment.started[:-1]))

    def refusal(reference, **options):
        with pytest.raises(LtrError, match="Not promoted") as error:
            ltr_plugin.promote(reference, cluster=cluster, **options)
        return str(error.value)

    assert "no verdict yet" in refusal(name, experiment=name)
    assert ltr_plugin.report_experiment(name, log(0.3, 0.3), cluster=cluster).more_searches > 2000
    assert "More traffic is needed" in refusal(name, experiment=name)
    assert ltr_plugin.report_experiment(name, log(0.4, 0.2), cluster=cluster).recorded
    assert f"{name}@v2 is worse than {name}@v1" in refusal(f"{name}@v2")

    log(0.2, 0.4).to_csv(path := tmp_path / "log.csv")
    reported = live_cli.json("experiment", "report", name, path)
    assert (reported["outcome"], reported["metric"], reported["units"]) == ("better", "click_through", 1000)
    assert f"did not compare {name}@v3" in refusal(f"{name}@v3", experiment=experiment.id, force=True)
    assert versions.score() == 1
    assert "is better than" in live_cli.text("models", "promote", name, "--experiment", experiment.id)
    assert versions.score() == 2
    versions.promote(3)
    assert f"with {name}@v3, which is live" in refusal(f"{name}@v2", experiment=experiment.id)


@pytest.mark.backends("script")
def test_the_marks_are_read_from_the_clusters_ubi_indices(cluster, live_cli, make_index, name):
    Name(cluster, make_index(LAMPS), name).upload(1)
    experiment = ltr_plugin.start_experiment(name, cluster=cluster).experiment
    search = {"timestamp": experiment.started, "user_query": "lamp", "query_response_hit_ids": ["d1", "d2"]}
    records = {
        arm: search | {"query_id": arm, "client_id": arm, "query_attributes": {"arm": arm}} for arm in experiment.arms
    }
    place = {"object": {"object_id": "d2"}}
    click = {"timestamp": experiment.started, "query_id": "first-pass", "action_name": "click"}
    index = make_index(records | {"click": click | {"event_attributes": place}}, {"timestamp": {"type": "date"}})
    reported = live_cli.json("experiment", "report", name, "--ubi-index", index)
    assert (reported["control"], reported["treatment"], reported["unit"]) == (1, 0, "users")
