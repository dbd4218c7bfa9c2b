"""Exact proofs about rules, by z3 (de Moura and Bjørner, 2008).

`encode` turns lowered rules into `formulas` over `inputs`, with the `arithmetic` of fractions. The `prover` finds a
record for which a formula holds, or proves that there is none. The engine confirms each record before it is believed.
"""
