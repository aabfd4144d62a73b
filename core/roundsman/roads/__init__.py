"""Distances, times and shapes along real streets, from OSRM. ``docs/roads.md`` is the manual.

An extract becomes a graph that a child process serves (`graphs`). That server and a user's own are
asked alike (`client`). `travel` gives a job its legs, and finds the places that no street serves.
`vehicles` adds a van and a truck to OSRM's profiles. `record` keeps a plan's legs in a project.
"""
