# A check that a call failed: what was measured, and the limit that it had.
string check
float64 value
float64 limit
string unit
