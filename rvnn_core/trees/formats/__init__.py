"""A reader and a writer for each file format of trees. `files.py` chooses among them."""
