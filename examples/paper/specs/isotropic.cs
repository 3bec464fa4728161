# The covariance follows road distance alone.
phenomenon speed { history = history; kernel = nearby; mean = roads.usual_speed; noise = 1 }
