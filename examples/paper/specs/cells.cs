# Spatial obfuscation: a probe reads any segment of a square.
param size = 2 km

sensors squares { availability = cells(size: size) }
subject to { count <= queries }
