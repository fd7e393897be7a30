"""Where rows live and kernel sums are computed."""
