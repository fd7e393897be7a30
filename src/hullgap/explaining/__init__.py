"""Why a model gives each row its score: the contributions of the columns, and of the training rows."""
