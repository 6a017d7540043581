"""The processes that make a call together."""


class Group:
    """This process alone. `polyad.mpi` overrides the methods, which every process must call in the same order."""

    size, rank = 1, 0

    def gather[V](self, value: V) -> list[V]:
        """The value of each process."""
        return [value]

    def from_first[V](self, value: V) -> V:
        return value

    def anyone(self, flag: bool) -> bool:
        return flag

    def require_same(self, description: dict[str, object]) -> None:
        """Refuses a call that the processes did not make alike."""
        first = self.from_first(description)
        if different := [name for name in first | description if description.get(name) != first.get(name)]:
            name = different[0]
            raise ValueError(
                f"{name} is {first.get(name)!r} on rank 0 and {description.get(name)!r} on rank {self.rank}; "
                "it must be the same on all"
            )


ALONE = Group()
