"""The comparison of groups, scores and conditions, and its replication."""
