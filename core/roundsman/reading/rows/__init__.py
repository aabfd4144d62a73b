"""From a sheet whose columns are known to `Stops`: which rows are stops, and why others are not."""
