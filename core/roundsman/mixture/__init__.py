"""Gaussian mixtures and K-means by one EM loop."""
