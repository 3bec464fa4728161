"""The lead of a summary: what to do, and what that brings, for a reader who knows nothing of the method."""
