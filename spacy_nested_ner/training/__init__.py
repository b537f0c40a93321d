"""Around spaCy's training loop: reading corpora, filling in configs, calibrating."""
