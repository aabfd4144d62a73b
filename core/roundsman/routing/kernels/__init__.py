"""The compiled search, and the compiled parts that the starts and single tours use."""
