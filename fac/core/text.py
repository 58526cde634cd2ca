def counted(number: int, noun: str) -> str:
    """``1 class``, ``2 classes``, ``1,200 categories``."""
    if number != 1:
        noun = noun[:-1] + "ies" if noun.endswith("y") else noun + ("es" if noun.endswith("s") else "s")
    return f"{number:,} {noun}"
