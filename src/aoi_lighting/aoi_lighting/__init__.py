"""Ring-light drivers, the sequencer and the composer."""
