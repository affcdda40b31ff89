"""`flywheel doctor`: whether a wave could run here, before one is paid for."""
