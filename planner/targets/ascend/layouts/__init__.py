"""What a layout means, and how one becomes another.

lanes, names          a layout as the element in each lane, and what it is called
constants, prefixes   vectors and masks that are built from nothing
routing               each `route` between two layouts, by `shuffles` or by `selections`
"""
