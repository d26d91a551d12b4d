"""`analyzer stamp`: gathering the facts that `arbitration.stamp` judges, and acting on its verdict."""
