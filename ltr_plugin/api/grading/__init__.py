"""The parts of `judgments from-model`."""
