"""What a sheet's columns mean.

`roles` and `position_roles` say which column is which. `positions` and `amounts` then read those
columns as numbers, settling what no single cell can: the decimal mark, the unit, degrees or not.
"""
