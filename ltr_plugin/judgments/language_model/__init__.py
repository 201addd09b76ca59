"""A language model as rater: what it is asked, how it is reached, and what that may cost."""
