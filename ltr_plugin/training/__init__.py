"""From examples to a Model. `training.trainer.train` is the way in; nothing heavy is imported here."""
