"""What stands in a column of cells: text, numbers or coordinates. Every stage uses these."""
