# A node is done with this window. The sequencer waits for the cell and for the recorder.
string scan_id
uint32 window
string node
# Ends the scan.
Fault fault
