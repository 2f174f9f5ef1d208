"""What profilers print: tables, logs and CSV, as people save and paste them."""
