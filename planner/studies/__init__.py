"""Questions about plans: why this one, what else, what if, and what the device says.

explain      topics, trials, pruned, advice, bottlenecks, marginals, elimination
ranking      mixes, registers
whatif       findings, sweep (axes, envelope), sensitivity, suite, weights
calibrate    measurements, runs, usage, fitting, probing

Each row is a study and the modules that serve it. They share `answers`, `comparing`, `batch`
and `csv_files`.
"""
