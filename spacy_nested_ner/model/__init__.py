"""The model: the torch network, its decoders, and the thinc layers that register and store it."""
