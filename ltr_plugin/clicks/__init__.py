"""From a log of searches and clicks to judgments."""

# How `labelled_by` begins in judgments that were made from clicks.
CLICK_LABEL = "clicks:"
