# Describes the image on `image_raw` that has the same stamp.
builtin_interfaces/Time stamp
string scan_id
uint32 window
# red, green or blue
string light
float64[2] stage_mm
float64 exposure_us
float64 gain_db
