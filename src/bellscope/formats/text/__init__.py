"""Lines and tables, as people type them and spreadsheets save them."""
