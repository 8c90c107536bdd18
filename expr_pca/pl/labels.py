"""Users' names where there is little room. Nothing here loads matplotlib."""


def shortened(name: object, limit: int) -> str:
    """A name on one line, cut in the middle if it is long: ids often differ only at the end."""
    text = " ".join(str(name).split())
    return text if len(text) <= limit else f"{text[: limit // 2 - 1]}…{text[-(limit // 2) :]}"
