# Where to take more soil samples, after one survey of a floodplain. All data is made up.
model "Zinc in a floodplain"

param samples_left = 15

let samples = table("floodplain_samples.csv")
sites cells = table("floodplain_cells.csv")

phenomenon zinc {
  survey = samples.zinc
  trend  = [sqrt(river)]  # metres from the river, which both tables have
  unit   = "mg/kg"
}

sensors cores { availability = fixed(cells) }

maximize exceedance(zinc, limit: 500)

subject to { count <= samples_left }
