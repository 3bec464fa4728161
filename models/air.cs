# Which air-quality stations to keep, learned from their history. All data is made up.
model "Thinning a monitoring network"

param keep = 8

sites stations = table("stations.csv")

phenomenon pm25 {
  history = "air_history.csv.gz"
  kernel  = empirical()
  noise   = 1
  unit    = "µg/m³"
}

sensors monitors { availability = fixed(stations) }

maximize variance_reduction(pm25, demand: stations.people)

subject to { count <= keep }

# Not used for planning: csdsl evaluate air.cs plan.json --test air_later.csv.gz
let later = table("air_later.csv.gz")
