"""Files in and out. Each folder imports only from those before it.

- `reading/` turns a file, as users save it, into a table of text.
- `items/` gives a study its items: from a file, from ART or from the examples.
- `imports/` adds trials, samples and attributes from elsewhere to a study.
- `export/` writes a study as a Psych-DS folder.
"""
