"""Block decomposition: one driver, and a back end for each device."""
