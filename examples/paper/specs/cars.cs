# Sparse querying: a probe reads wherever a driver happens to be.
sensors cars { availability = whereabouts }
subject to { count <= queries }
