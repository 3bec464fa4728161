# Fixed sensors against cheaper mobile ones, on one budget.
param price = 2

sensors segments { availability = fixed(roads); cost = price }
sensors cars { availability = whereabouts; cost = 1 }
subject to { cost <= 50 }
