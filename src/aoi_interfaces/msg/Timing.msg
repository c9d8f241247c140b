string step
float64 seconds
