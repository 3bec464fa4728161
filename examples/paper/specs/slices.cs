# Beside segments.cs or cars.cs, this makes `empirical` span three snapshots in a row.
time { start = "2015-01-21 16:00"; slots = 3; step = 1 h; zone = "America/Los_Angeles" }
