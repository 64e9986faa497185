"""What readers are shown: sentences, tables, the page and the files beside it."""
