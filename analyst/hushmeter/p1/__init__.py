"""P1 telegrams for replays. Only the firmware reads their registers."""
