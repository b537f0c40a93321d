"""One comparison of gold with predictions, and the metrics, tables and page that come of it."""
