float64[2] stage_mm
# Where to send the stage so that, with its backlash, it arrives at `stage_mm`.
float64[2] command_mm
# x0, y0, x1, y1: the golden pixels that this window answers for.
int32[4] core
# Row-major 2x3: where golden pixels are expected in the window.
float64[6] image_from_board
