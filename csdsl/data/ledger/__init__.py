"""The ledger of a campaign: one SQLite file with every probe that was committed, and what became of it."""
