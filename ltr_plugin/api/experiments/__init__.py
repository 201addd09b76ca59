"""The verbs of experiments on real traffic."""
