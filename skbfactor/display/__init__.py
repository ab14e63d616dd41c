"""Plots, viewer scripts and the HTML report."""
