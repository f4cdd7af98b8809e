"""What users hold: a model, its explanations, and a result to choose models from."""
