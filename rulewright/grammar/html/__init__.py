"""Rules printed as HTML tables, for a notebook and for the pages that show them."""
