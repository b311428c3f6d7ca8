"""Perturbation screens: cells by genes, with the guide that each cell received."""
