"""Regressors that read a site table."""
