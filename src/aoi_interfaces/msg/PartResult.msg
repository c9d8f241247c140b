string part
bool present
# Along the part's own axes. NaN, like the rotation, if it was not measured.
float64[2] offset_mm
float64 rotation_deg
float64 max_offset_mm
float64 max_rotation_deg
string[] faults
