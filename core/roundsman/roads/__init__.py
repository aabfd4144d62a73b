"""Distances, times and shapes along real streets, from OSRM. ``docs/roads.md`` is the manual.

An extract becomes a graph (`graphs`) that a child process serves (`programs`). That server and a
user's own are asked alike (`client`). `screening` finds the places that no street serves, `travel`
makes a job's `Travel` of the answers, and `record` keeps a plan's legs in a project.
"""
