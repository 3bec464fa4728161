"""Help with a spec that is being typed, and so seldom parses. No data is read here, and no protocol spoken."""
