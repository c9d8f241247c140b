# Sent when a scan opens, and again with `closed` set when no more frames will come.
ScanPlan plan
bool closed
Fault fault
Timing[] timings
