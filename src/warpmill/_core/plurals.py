"""Counts with a noun that agrees."""


def plural(count: float, one: str = "launch", many: str = "") -> str:
    """Such as `1 launch`, `2 traces` or, given both forms, `3 launches have`."""
    many = many or one + ("es" if one.endswith(("ch", "s")) else "s")
    return f"{count:,.0f} {one if count == 1 else many}"
