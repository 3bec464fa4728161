# What every experiment shares. Each one imports this, a model of speeds, and some sensors.
# The script passes a data frame for each path.
param stations = "stations.csv"
param links = "links.csv"
param history = "history.csv"
param requests = "requests.csv"
param drivers = "drivers.csv"
param queries = 10

sites roads = table(stations)
let nearby = rbf(along: network(links)) + white()
let whereabouts = probabilities(drivers)

maximize variance_reduction(speed, demand: routes(requests))
