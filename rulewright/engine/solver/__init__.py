"""One solver over rulebooks: it finds a record, or the cheapest change to one, for which a condition holds.

`lower` turns rules into the `variables` of a `model`, `space` says which values each attribute may take and at what
cost, and `search` looks through them. For sums it asks `knapsack` and `polytope`, and `program` when those fall short.
"""
