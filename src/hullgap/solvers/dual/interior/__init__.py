"""The primal-dual interior-point method: a few dozen Newton steps, however badly the problem is conditioned.

`in_features` and `in_kernel` are the two entry points. Each takes a start from `starts`, follows the central path
(`mehrotra`, `paths`, `barrier`), and leaves it near its end for a basic solution (`proposals`, `basic`).
"""
