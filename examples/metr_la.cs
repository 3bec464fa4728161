# Which of Los Angeles' 207 freeway loop detectors to keep, from METR-LA's files as they are published.
# docs/data.md says where to get the two files.
model "METR-LA"

param keep = 20
param locations = "graph_sensor_locations.csv"
param speeds = "los_speed.csv"

sites loops = table(locations)

phenomenon speed {
  history = speeds
  kernel  = empirical()
  noise   = 2
}

sensors kept { availability = fixed(loops) }

maximize variance_reduction(speed)

subject to { count <= keep }
