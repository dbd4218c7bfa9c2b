"""Each function of `grammar/functions/table.py` in SQL.

A form takes the `Expressions` and its arguments' SQL, which is short enough to repeat. No form may raise an error
on any value, since a value that it names is worked out for every row, whatever CASE it was written in.
"""
