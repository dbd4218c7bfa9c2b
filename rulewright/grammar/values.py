"""Values as plain text, without the quotes of the rule language."""


def spelt(value: object) -> str:
    """A value as text, with a whole number spelt the same whether or not a gap had made a float of it."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int) and value.bit_length() > 10_000:  # Python refuses to spell these in decimal.
        return hex(value)
    return str(int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e16 else value)


def rounded(amount: float) -> str:
    """A measured amount for reading: whole from a thousand, and else to four figures."""
    return f"{amount:,.0f}" if abs(amount) >= 1000 else f"{amount:.4g}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """A count with its noun, such as "1 rule" or "1,200 rules". `plural` is for an irregular noun."""
    if count != 1:
        noun = plural or noun + ("es" if noun.endswith("x") else "s")
    return f"{count:,} {noun}"
