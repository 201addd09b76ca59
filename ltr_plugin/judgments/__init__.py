"""Judgments as people have them: reading, cleaning, checking and writing."""

from ltr_plugin.judgments.reading import clean_judgments, read_judgments
from ltr_plugin.judgments.writing import write_judgments

__all__ = ["clean_judgments", "read_judgments", "write_judgments"]
