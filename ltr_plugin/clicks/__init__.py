"""From a log of searches and clicks to judgments."""
