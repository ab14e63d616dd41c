"""Structures, their surroundings and the site table."""
