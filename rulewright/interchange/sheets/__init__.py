"""Decision tables in spreadsheets."""
