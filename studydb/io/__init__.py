"""Files in and out: one reader for every table that users bring, and the Psych-DS export."""
