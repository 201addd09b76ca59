"""Training on a Dask cluster, for examples that outgrow one machine. `trainer.train_on_dask` is the way in."""
