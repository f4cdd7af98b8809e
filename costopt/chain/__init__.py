"""The values between raw cells and a decision, and how held-out scores make them."""
