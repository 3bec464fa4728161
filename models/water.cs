# Where to sample a water network so that spills harm the fewest people. All data is made up.
model "Contamination warning"

param budget = 10

sites junctions = table("junctions.csv")

sensors samplers { availability = fixed(junctions); cost = junctions.cost; label = "sampler" }

minimize impact("spill_impacts.csv", undetected: "spills.csv", unit: "people")

subject to { cost <= budget }
