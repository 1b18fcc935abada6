"""mlip-check: whether a model can be trusted for one structure."""
