"""Turns the rules' lowerings into the solver's problem, in this order.

translate, joins   the kernel as steps, one rule for each op
refusals           the functions that stay as VMI
domains            the layouts that each step is asked about, and so its lowerings
awkward            the values that are tried in every named layout too
kinds              those layouts and lowerings, found once for all steps of one kind
races              the loads that may not be done twice
hoisting           how far out each step may stand
liveness, budget   the registers that are left for hoisted values and reused loads
candidates         a candidate for each lowering at each place
conversions        candidates that take each value to the layouts in which it is read
sharing            candidates that build constants and masks, once for all their users

The last three add to one `draft`, in terms of `forms`, and leave `details` for the emitter.
"""
