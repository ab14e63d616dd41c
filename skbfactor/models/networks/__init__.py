"""Neural networks, each written once: NumPy runs them to predict, and JAX to train."""
