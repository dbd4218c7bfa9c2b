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
