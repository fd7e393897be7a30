"""One problem statement, and the methods that solve it."""
