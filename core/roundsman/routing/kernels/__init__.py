"""Compiled parts that the starts, the search and single tours share."""
