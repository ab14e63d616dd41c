"""Measurements that fill the tables in docs/. README.md here lists the commands."""
