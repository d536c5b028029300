"""`planner wrap`: an unchanged build gets our code, through a stand-in for `ptoas`.

session     runs the build with the stand-in on its path, and sums up the calls
processes   waits for the build, and ends all of it on a signal
stand_in    one call of `ptoas`: ours if that works, and else the original
invocation  what that call's arguments and input ask for
worker      plans, emits and verifies one file, in a process that may crash or be killed
folder      what these share on disk

A build may make thousands of calls that are not for us, so `stand_in` and all that it imports use
the standard library alone.
"""
