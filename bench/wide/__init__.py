"""Cases drawn at random, for the `wide` suite: what is drawn, and the calls that race on it."""
