# Which patches of sea to sweep next for a few drifting containers. All data is made up.
model "Search for assets"

param responses = "asset_search_responses.csv"
param batch = 4

sites area = table("asset_search_area.csv")

phenomenon containers { occupancy = area.prior; readings = responses }

sensors sweeps {
  availability = blocks(sizes: [1 km, 2 km, 4 km, 8 km], detect: 0.9)
  false_alarm  = 0.02
  repeat       = 2
}

maximize detection(containers)

subject to { count <= batch }
