"""The frozen data that a job is made of."""
