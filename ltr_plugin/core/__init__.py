"""Tables, feature sets, models, metrics, files and errors: what every stage shares."""
