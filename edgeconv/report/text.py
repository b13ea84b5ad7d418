"""Names from a model, made safe to show."""


def printable(text: str) -> str:
    """Spell out control characters, with which a name could rewrite a terminal's screen."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
