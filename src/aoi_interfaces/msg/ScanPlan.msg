# All that the nodes after the camera need to know about a scan.
uint8 INSPECT=0
uint8 FIND_BOARD=1
uint8 CALIBRATE=2

# A UUID in 32 hex digits, new for every attempt.
string scan_id
uint8 purpose
string board
string recipe
string recipe_revision
string model_revision
Calibration calibration
PlannedWindow[] windows
