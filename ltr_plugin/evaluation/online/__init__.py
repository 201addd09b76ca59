"""Reading an experiment: what users did under each ranker, and what that shows."""
