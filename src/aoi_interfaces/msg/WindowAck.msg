# The cell is done with this window, so the sequencer may shoot another.
string scan_id
uint32 window
