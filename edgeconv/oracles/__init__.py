"""Outside runtimes that judge our results, and the rules for comparing with them."""
