"""What is learned: classes, a tube around targets, a quantile of them, or one class."""
