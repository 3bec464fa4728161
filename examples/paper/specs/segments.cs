# No selection noise: a probe reads the segment it names.
sensors segments { availability = fixed(roads) }
subject to { count <= queries }
