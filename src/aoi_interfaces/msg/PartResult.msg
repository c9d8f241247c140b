string part
bool present
# Along the part's own axes. A number that was not measured or has no limit is NaN, as are all
# millimetres where the recipe has no scale.
float64[2] offset_mm
float64 rotation_deg
float64 max_offset_mm
float64 max_rotation_deg
string[] faults
