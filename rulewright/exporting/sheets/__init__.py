"""Rules written out as decision tables, in a workbook or a CSV file."""
