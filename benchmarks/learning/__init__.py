"""The models that learn on the line, each beside its baselines."""
