# The covariance is known among a few anchors, and follows road distance elsewhere.
param anchors = "anchors.csv"

phenomenon speed {
  history = history
  kernel  = anchored(nearby, at: anchors)
  mean    = roads.usual_speed
  noise   = 1
}
