"""How risky a change is: a 1-to-5 score from three tiers of signals, and a probability of causing a regression."""
