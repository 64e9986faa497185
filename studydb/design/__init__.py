"""What is asked: items, response formats, wording and blocks, and the frozen design."""
