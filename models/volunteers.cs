# Which volunteers to poll in the evening peak, within their contracts. All data is made up.
model "Evening peak"

param budget = 60
param start = "2026-03-02 16:00"
param log = "probes_so_far.csv"

sites roads = table("roads.csv")
let streets = network("road_links.csv")

time { start = start; slots = 8; step = 15 min; zone = "America/Los_Angeles" }

phenomenon speed {
  kernel   = matern(nu: 1.5, length: 2 km, sd: 8, along: streets) + white(sd: 2)
  temporal = exponential(length: 30 min)
  noise    = 2
  mean     = 55
  readings = log
  unit     = "km/h"
}

sensors cars {
  availability = traces("car_fixes.csv.gz", snap: 200 m)
  owners       = table("owners.csv")
  past         = log
  noise        = 3
  label        = "car"
}

contract everyone for cars {
  only if owner.consent == "yes"
  only during 07:00 .. 19:00 on mon .. fri
  never within 500 m of point(owner.home_lat, owner.home_lon)
}

contract basic for cars where owner.tier == "basic" {
  at most 2 probes per 1 h
  at most 8 probes per calendar week
  at least 20 min between probes
  pay 0.5 * n + 0.25 * n^2 per calendar week
}

contract plus for cars where owner.tier == "plus" {
  at most 4 probes per calendar day
  pay 1.5 * n
}

maximize variance_reduction(speed, demand: poisson(roads.flow))

subject to { cost <= budget }
