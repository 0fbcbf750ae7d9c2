"""What all results and accumulators share: headlines, tables, files, intervals and comparisons."""
