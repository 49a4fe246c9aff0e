"""A flash sale, on stock and on a shop written by hand."""
