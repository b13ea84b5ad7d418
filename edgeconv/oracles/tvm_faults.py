"""What TVM silently gets wrong. Each fault has a test that fails once TVM mends it."""

from edgeconv.oracles.runtime import KnownFault

FAULTS = {
    "softmax beta": KnownFault(
        "SOFTMAX ignores a beta other than 1",
        lambda node: node.op == "SOFTMAX" and node.options.get("beta") != 1,
    ),
    "nearest corners": KnownFault(
        "RESIZE_NEAREST_NEIGHBOR with align_corners rounds ties to even",
        lambda node: node.op == "RESIZE_NEAREST_NEIGHBOR" and node.options["align_corners"],
    ),
}
KNOWN_FAULTS = list(FAULTS.values())
