"""What a log says of an experiment, and of who searched. Only an experiment's report reads these."""

from ltr_plugin.core.experiment import ARM, CONTESTED, EXPERIMENT, FALLBACK, MARKS, TEAM

USER, CLIENT, SESSION = "user_id", "client_id", "session_id"
OF_A_HIT = (TEAM, CONTESTED)

_OTHER_NAMES = {
    USER: "user customer_id uid",
    CLIENT: "visitor_id device_id anonymous_id",
    SESSION: "sess_id session",
    EXPERIMENT: "experiment_id",
    ARM: "experiment_arm variant ab_group test_group bucket",
    FALLBACK: "",
    TEAM: "side picked_by",
    CONTESTED: "",
}
# Each role's names in a table, the likeliest first.
MARK_NAMES = {
    role: (f"{MARKS}.{role}", role, f"query_attributes.{role}", f"event_attributes.{role}", *others.split())
    for role, others in _OTHER_NAMES.items()
}
