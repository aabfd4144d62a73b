"""From a file to a `Sheet`: one module for each format, and `sources` to choose among them.

Text tables and workbooks first give a `Grid` of cells, in which the header is then found. The
other formats name their own columns.
"""
