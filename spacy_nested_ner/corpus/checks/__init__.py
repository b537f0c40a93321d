"""What a corpus holds, and what of it the model can reach."""
