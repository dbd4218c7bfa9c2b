"""One solver over rulebooks: it finds a record, or the cheapest change to one, for which a condition holds.

`lower` turns rules into `variables`, `space` says which values each attribute may take and at what cost, and `search`
looks through them. For sums it asks `knapsack`, or `program` when that is not enough.
"""
