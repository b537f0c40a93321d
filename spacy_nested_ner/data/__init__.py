"""Documents and their mentions, how mentions nest, and the way to and from a spaCy Doc."""
