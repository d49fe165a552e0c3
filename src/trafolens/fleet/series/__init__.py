"""Where readings rest: fresh ones as rows, the others as blocks of Parquet with hourly means."""
