"""From checked rows to a `Fit`. A *task* says what is learned, and a *trainer* how it is solved."""
