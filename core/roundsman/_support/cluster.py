"""Forwarding."""

from roundsman._support.executors import Cluster as Cluster
