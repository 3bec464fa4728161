# Which drivers to ask for their speed, and where to put cameras. All data is made up.
model "Traffic in a made-up city"

param budget = 50

sites roads = table("roads.csv")

phenomenon speed {
  kernel = matern(nu: 1.5, length: 3 km, sd: 10) + white(sd: 2)
  noise  = 3
  unit   = "km/h"
}

sensors drivers { availability = probabilities("drivers.csv"); cost = 1; label = "driver" }
sensors cameras {
  availability = fixed(roads where has_pole == "yes")
  cost         = 3
  noise        = 1
  label        = "camera"
}

maximize variance_reduction(speed, demand: poisson(roads.flow))

subject to { cost <= budget }
