"""From a raw reply to its trace, its answer and its count of thinking tokens."""
