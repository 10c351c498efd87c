"""What every analysis shares: series and their cleaning, statistics, threads, limits, errors."""
