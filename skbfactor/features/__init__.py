"""Featurizers: transformers from a site table to a matrix with one row for each site."""
