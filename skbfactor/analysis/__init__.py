"""The jobs built on predictions: ranking, validation, comparison with MD, and statistics of B."""
