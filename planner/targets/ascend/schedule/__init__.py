"""Puts the chosen instructions in another order, to fit the registers or to overlap a loop's trips.

It works on the emitted ops, adds no instruction and drops none. `ptoas` schedules inside a block
for speed, so a block is reordered here only where its registers would overflow.
"""
