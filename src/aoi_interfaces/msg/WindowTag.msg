# Describes the image on `window/image` that has the same stamp.
# With a fault there is no image: the window could not be composed.
builtin_interfaces/Time stamp
string scan_id
uint32 window
Fault fault
