# Why something did not happen. `reason` names the thing, the cause and the remedy.
uint8 NONE=0
uint8 INTERNAL=1
uint8 BAD_INPUT=2
uint8 DEVICE=3
uint8 OVERDUE=4
uint8 NOT_INSPECTABLE=5
uint8 NOT_READY=6
uint8 CANCELLED=7
uint8 NOT_ALLOWED=8

uint8 code
string reason
