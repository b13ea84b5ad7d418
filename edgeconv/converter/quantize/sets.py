"""Disjoint sets of tensors."""

from edgeconv.graph import Tensor


class TensorSets:
    """Each tensor starts in a set of its own. Members keep the order in which they joined."""

    def __init__(self) -> None:
        self._sets: dict[Tensor, list[Tensor]] = {}

    def __getitem__(self, tensor: Tensor) -> list[Tensor]:
        return self._sets.setdefault(tensor, [tensor])

    def join(self, first: Tensor, second: Tensor) -> None:
        kept, moved = self[first], self[second]
        if kept is not moved:
            kept += moved
            self._sets.update(dict.fromkeys(moved, kept))

    def all(self) -> list[list[Tensor]]:
        return [members for tensor, members in self._sets.items() if members[0] is tensor]
