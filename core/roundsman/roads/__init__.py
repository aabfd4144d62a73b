"""Distances, times and shapes along real streets, from OSRM. ``docs/roads.md`` is the manual.

An extract becomes a graph (`graphs`) that a child process serves (`serving`). That server and a
user's own are asked alike (`client`). `travel` makes a job's `Travel` of the answers.
"""
