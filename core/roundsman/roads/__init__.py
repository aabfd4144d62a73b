"""Distances, times and shapes along real streets, from OSRM. ``docs/roads.md`` is the manual.

An extract becomes a graph (`graphs`) that a child process serves (`programs`). That server and a
user's own are asked alike (`client`). `screening` finds the places that no street serves, and
`record` keeps a plan's legs in a project.
"""
