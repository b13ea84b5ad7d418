"""edgeconv against its peers on the same files. Run it with `make benchmark`."""
