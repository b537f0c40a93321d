"""What `nested-ner evaluate` does: predict, score by character offsets and draw the errors."""
