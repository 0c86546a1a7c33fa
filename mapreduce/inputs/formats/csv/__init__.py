"""CSV and TSV, as spreadsheets and programs write them."""
