"""Pure array numerics. Nothing here knows of pandas, scikit-learn or files."""
