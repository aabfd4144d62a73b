"""What the figures and the player both draw, as plain arrays and colours."""
