"""Linear probes, and the statistics that every analysis shares."""
