# Which buses should carry a sensor that reads all afternoon. All data is made up.
model "Sensors on buses"

param devices = 5
param gps = "bus_fixes.csv.gz"
let later = table("bus_later.csv.gz")  # the next week, for `csdsl evaluate --traces`

sites area = grid(gps, spacing: 1 km)

time { start = "2026-03-02 16:00"; slots = 6; step = 20 min; zone = "America/Los_Angeles" }

phenomenon no2 {
  kernel   = matern(nu: 1.5, length: 3 km, sd: 10)
  temporal = exponential(length: 1 h)
  noise    = 4
  unit     = "µg/m³"
}

sensors buses { availability = traces(gps, snap: 800 m); reads = always; label = "bus" }

maximize variance_reduction(no2)

subject to { count <= devices }
