"""Plans and advice: the changes that would bring another outcome."""
