# All that the nodes after the camera need to know about a scan.
# With no recipe, the board is only stitched.
uint8 INSPECT=0
uint8 FIND_BOARD=1
uint8 CALIBRATE=2
# The rings stay off.
uint8 DARK_FIELD=3
# Of a good board, to teach from. It is not stitched.
uint8 TEACH=4

# A UUID in 32 hex digits, new for every attempt.
string scan_id
uint8 purpose
string board
# The revision's folder on the cell's machine.
string recipe
string recipe_revision
string model_revision
string classifier_revision
Calibration calibration
# For red, green and blue; 0 is the camera's configured exposure.
float64[3] exposure_us
PlannedWindow[] windows
# The sub-boards that are left out, on request or by their bad marks.
uint16[] skipped
# How far from its planned place a window is looked for.
uint16 search_px
