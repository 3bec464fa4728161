# A month of polling volunteers in the evening peak, slot after slot. All data is made up.
model "Evening peak, live"

param budget = 120
param end = "2026-04-01"

let later = table("car_later.csv.gz")  # for `csdsl campaign replay`

sites roads = table("roads.csv")

time { start = "2026-03-02"; end = end; step = 15 min; slots = 8; zone = "America/Los_Angeles" }

phenomenon speed {
  kernel   = matern(nu: 1.5, length: 2 km, sd: 8) + white(sd: 2)
  temporal = exponential(length: 30 min)
  noise    = 3
  mean     = 55
  unit     = "km/h"
}

sensors cars {
  availability = traces("car_fixes.csv.gz", snap: 200 m)
  owners       = table("members.csv")
  response     = 0.9
  currency     = "USD"
}

contract members for cars {
  only if owner.consent == "yes"
  only during 16:00 .. 18:30 on mon .. fri
  never within 500 m of point(owner.home_lat, owner.home_lon)
  at least 30 min between probes
  at most 12 probes per calendar week
  pay owner.rate * answers
}

maximize variance_reduction(speed, demand: roads.flow)

subject to { cost per calendar week <= budget }
