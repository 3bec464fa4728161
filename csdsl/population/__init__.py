"""Who wants to know, and where probes land."""
