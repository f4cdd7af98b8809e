"""Costs, the decision rule, threshold sweeps, fronts and limits: arrays in, arrays out."""
