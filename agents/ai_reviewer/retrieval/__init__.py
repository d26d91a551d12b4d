"""Team knowledge for a review: runbooks, decision records, postmortems, and past fixes of the touched code."""
