"""Building the wheels, and trying them on systems other than this one."""
