"""From a spec, its ledger and what is known just now, to the problem of one slot of a campaign."""
