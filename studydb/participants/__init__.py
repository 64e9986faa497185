"""Who took part: their state, exclusions and places."""
