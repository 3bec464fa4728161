"""The commands of a live campaign. Each takes a `Setting`, whose ledger is held for one transaction."""
