"""The model: features, an encoder, a head and a decoder. `nested.py` runs them in that order."""
