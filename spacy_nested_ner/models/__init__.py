"""Registered architectures: the torch modules as thinc models."""
