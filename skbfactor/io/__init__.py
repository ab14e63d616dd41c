"""Reading and writing structures, sequences, contact maps, trajectories and tables."""
