"""Items that come with thinkcost."""
