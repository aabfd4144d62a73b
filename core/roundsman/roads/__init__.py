"""Distances, times and shapes along real streets, from OSRM. ``docs/roads.md`` is the manual.

An extract becomes a graph that a child process serves (`graphs`). That server and a user's own are
asked alike (`client`). `travel` gives a job its legs, and finds the places that no street serves.
`record` keeps a plan's legs in a project.
"""
