string name
float64 value
string unit
